"""Reading allocations, and stopping, restarting and signalling them."""

from collections.abc import Callable, Iterable
from contextlib import aclosing
from functools import partial

from muster.api.call import Call
from muster.api.messages import HttpError, Response, json_response
from muster.api.nomad.filters import Fields, WholeRecord, requested_filter
from muster.api.nomad.jobs import encoded_size, job_key
from muster.api.nomad.reads import (
    Headers,
    block_on_tables,
    list_response,
    page_by_age,
    read_headers,
    read_record,
    read_response,
    write_response,
)
from muster.control.allocations import stop_allocation
from muster.control.deployment_steps import members
from muster.model.allocation import Allocation
from muster.model.evaluation import Evaluation
from muster.model.job import VersionKey
from muster.rpc.calls import Replies
from muster.rpc.requests import NodeRequest, RestartTasks, SignalTasks
from muster.state.state import State
from muster.wire.allocation import (
    Placed,
    allocation_stub,
    allocations_to_wire,
    assigned_job_to_wire,
    checks_to_wire,
    fields_beyond_stub,
    placed,
)
from muster.wire.bodies import RestartBody, SignalBody
from muster.wire.decode import printable


def ask_node(call: Call, request: NodeRequest) -> Replies:
    """The agent's own node needs no server for this."""
    node = call.agent.node
    if node and node.has_allocation(call.subject):
        return node.serve(request)
    return call.server.call_node(_require(call).node_id, request)


async def list_allocations(call: Call) -> Response:
    with_resources = call.parameters.flag("resources")
    with_task_states = call.parameters.flag("task_states", default=True)
    keep = requested_filter(call, partial(_whole_record, call.state, {}))
    index = await block_on_tables(call, Allocation)
    rows = (each for each in call.state.allocations if call.shows(each.assignment.namespace))
    shown, headers = await page_by_age(call, rows, index, keep)
    shown = [each for each in shown if _can_be_shown(call.state, each)]
    stub = partial(allocation_stub, with_resources=with_resources, with_task_states=with_task_states)
    return await _stubs(call, shown, headers, stub)


async def read_allocation(call: Call) -> Response:
    allocation, index = await read_record(call, Allocation, "alloc not found")
    (document,) = await _in_full(call, [allocation])
    return read_response(document, index)


async def list_of_job(call: Call) -> Response:
    state, key, with_former_jobs = call.state, job_key(call), call.parameters.flag("all")

    def rows() -> list[Allocation]:
        job = state.job(key)
        since = job.create_index if job and not with_former_jobs else 0
        return [each for each in state.allocations.by("job", key) if each.assignment.job_index >= since]

    index = await block_on_tables(call, Allocation, witness=rows)
    return await _stubs(call, _by_id(rows()), read_headers(index))


async def list_of_evaluation(call: Call) -> Response:
    state = call.state

    def rows() -> list[Allocation]:
        evaluation = state.evaluations.get(call.subject)
        of_job = state.allocations.by("job", evaluation.job_key) if evaluation else ()
        return [each for each in of_job if each.evaluation_id == call.subject]

    index = await block_on_tables(call, Allocation, witness=rows)
    return await _stubs(call, _by_id(rows()), read_headers(index))


async def list_of_deployment(call: Call) -> Response:
    def rows() -> list[Allocation]:
        deployment = call.state.deployments.get(call.subject)
        return members(call.state, deployment) if deployment else []

    index = await block_on_tables(call, Allocation, witness=rows)
    return await _stubs(call, _by_id(rows()), read_headers(index))


async def list_of_node(call: Call) -> Response:
    def rows() -> list[Allocation]:
        return list(call.state.allocations.by("node", call.subject))

    index = await block_on_tables(call, Allocation, witness=rows)
    return await list_response(await _in_full(call, _by_id(rows())), lambda each: each, read_headers(index))


async def read_checks(call: Call) -> Response:
    allocation = _require(call)
    return json_response(checks_to_wire(allocation, call.state.running_group(allocation)))


async def stop(call: Call) -> Response:
    call.parameters.flag("reschedule")  # Whatever it says, the allocation's successor is placed afresh.
    skip_delay = call.parameters.flag("no_shutdown_delay")
    commit = await call.server.submit(
        partial(stop_allocation, allocation_id=call.subject, skip_shutdown_delay=skip_delay)
    )
    (evaluation,) = commit.changes.written(Evaluation)
    return write_response({"EvalID": evaluation.id, "Index": commit.index}, commit.index)


async def restart(call: Call) -> Response:
    body = call.body(RestartBody, optional=True)
    if body.task_name and body.all_tasks:
        raise HttpError(400, "give either TaskName or AllTasks, not both")
    request = RestartTasks(allocation_id=call.subject, task=body.task_name, all_tasks=body.all_tasks)
    return await _order(call, request)


async def signal(call: Call) -> Response:
    body = call.body(SignalBody)
    # Nomad's default, too.
    return await _order(
        call, SignalTasks(allocation_id=call.subject, task=body.task, signal=body.signal or "SIGKILL")
    )


async def _order(call: Call, request: NodeRequest) -> Response:
    async with aclosing(ask_node(call, request)) as replies:
        await anext(replies, None)
    return json_response({"Index": 0})


def _require(call: Call) -> Allocation:
    allocation = call.state.allocations.get(call.subject)
    if allocation is None:
        raise HttpError(404, f'Unknown allocation "{printable(call.subject)}"')
    return allocation


def _can_be_shown(state: State, allocation: Allocation) -> bool:
    """Its job version or its node may have been collected while a long list was being filtered."""
    return allocation.assignment.version_key in state.job_versions and allocation.node_id in state.nodes


def _whole_record(state: State, jobs: dict[VersionKey, Fields], allocation: Allocation) -> Fields | None:
    """`jobs` keeps those that this request has already encoded."""
    if not _can_be_shown(state, allocation):
        return None
    row = placed(state, allocation)

    def build() -> Fields:
        if row.job.version_key not in jobs:
            jobs[row.job.version_key] = assigned_job_to_wire(row.job)
        return fields_beyond_stub(row) | {"Job": jobs[row.job.version_key]}

    return WholeRecord(allocation_stub(row), build)


def _by_id(allocations: Iterable[Allocation]) -> list[Allocation]:
    return sorted(allocations, key=lambda allocation: allocation.key)


async def _stubs(
    call: Call, rows: list[Allocation], headers: Headers, stub: Callable[[Placed], object] = allocation_stub
) -> Response:
    return await list_response([placed(call.state, each) for each in rows], stub, headers)


async def _in_full(call: Call, allocations: list[Allocation]) -> list[dict[str, object]]:
    rows = [placed(call.state, each) for each in allocations]
    jobs = {row.job.version_key: row.job for row in rows}
    return await call.compute(
        partial(allocations_to_wire, rows), encoded_size(*jobs.values()) + 200 * len(rows)
    )
