"""/v1/txn"""

from collections.abc import Sequence

from muster.api.call import Call
from muster.api.consul.reads import staleness_headers
from muster.api.messages import HttpError, Response, json_response
from muster.control.transaction import Operation, Outcome, only_reads, run_transaction
from muster.model.moment import Moment
from muster.state.changes import Changes
from muster.state.state import State
from muster.wire.consul.transactions import TooLargeError, outcome_to_wire, read_transaction


async def transact(call: Call) -> Response:
    body, datacenter = call.request.body, call.state.cluster.consul_datacenter
    try:
        operations = await call.compute(lambda: read_transaction(body, datacenter), len(body))
    except TooLargeError as error:
        raise HttpError(413, str(error)) from None
    if only_reads(operations):
        outcome, age = run_transaction(call.state, call.server.moment(), operations), call.agent.directory.age
        about = {"Index": 0, "LastContact": age, "KnownLeader": not age, "ConsistencyLevel": ""}
        response = json_response(outcome_to_wire(outcome) | about, staleness_headers(age))
    else:
        outcome = await commit_operations(call, operations)
        response = json_response(outcome_to_wire(outcome))
    response.status = 409 if outcome.errors else 200
    return response


async def commit_operations(call: Call, operations: Sequence[Operation]) -> Outcome:
    """A failure waits for the store too, since it may rest on a change that is not durable yet."""
    outcomes: list[Outcome] = []

    def decide(state: State, moment: Moment) -> Changes:
        outcomes.append(run_transaction(state, moment, operations))
        return outcomes[0].changes

    await call.server.submit(decide)
    return outcomes[0]
