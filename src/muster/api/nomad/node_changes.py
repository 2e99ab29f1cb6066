"""Draining and purging a node, and its eligibility."""

from functools import partial
from typing import TypeVar

from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.needs import in_nomad
from muster.api.nomad.reads import write_response
from muster.api.routing import Route
from muster.control.node_orders import cancel_drain, evaluate_node, purge_node, set_eligibility, start_drain
from muster.model.evaluation import Evaluation
from muster.server.committer import Decision
from muster.text.duration import HOUR
from muster.wire.decode import printable
from muster.wire.node_orders import DrainBody, EligibilityBody, NodeBody, node_receipt

Body = TypeVar("Body", bound=NodeBody)

# Its end must be a time that fits 64 bits, as it is stored.
MAX_DEADLINE_YEARS = 100

_WRITE = in_nomad("node", "write")


async def drain(call: Call) -> Response:
    body = _body(call, DrainBody)
    spec = body.drain_spec
    if spec is None:
        return await _order(
            call,
            partial(cancel_drain, node_id=call.subject, mark_eligible=body.mark_eligible, meta=body.meta),
        )
    if spec.deadline > MAX_DEADLINE_YEARS * 365 * 24 * HOUR:
        raise HttpError(400, f"a drain's deadline is at most {MAX_DEADLINE_YEARS} years; 0 means none")
    decision = partial(
        start_drain,
        node_id=call.subject,
        deadline=spec.deadline,
        ignore_system_jobs=spec.ignore_system_jobs,
        meta=body.meta,
    )
    return await _order(call, decision)


async def change_eligibility(call: Call) -> Response:
    wanted = _body(call, EligibilityBody).eligibility
    if wanted not in ("eligible", "ineligible"):
        raise HttpError(
            400, f'invalid scheduling eligibility "{printable(wanted)}": it is "eligible" or "ineligible"'
        )
    return await _order(
        call, partial(set_eligibility, node_id=call.subject, is_eligible=wanted == "eligible")
    )


async def evaluate(call: Call) -> Response:
    return await _order(call, partial(evaluate_node, node_id=call.subject))


async def purge(call: Call) -> Response:
    return await _order(call, partial(purge_node, node_id=call.subject))


def _body(call: Call, kind: type[Body]) -> Body:
    body = call.body(kind)
    if body.node_id not in ("", call.subject):
        raise HttpError(400, "node ID in payload did not match URL")
    return body


async def _order(call: Call, decision: Decision) -> Response:
    commit = await call.server.submit(decision)
    return write_response(node_receipt(commit.changes.written(Evaluation), commit.index), commit.index)


ROUTES = (
    Route("PUT", "/v1/node/{}/drain", drain, needs=_WRITE),
    Route("PUT", "/v1/node/{}/eligibility", change_eligibility, needs=_WRITE),
    Route("PUT", "/v1/node/{}/evaluate", evaluate, needs=_WRITE),
    Route("PUT", "/v1/node/{}/purge", purge, needs=_WRITE),
)
