"""Finds ids by their first characters."""

from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.nomad.ordering import ordered, selected
from muster.api.nomad.reads import block_on_tables, query_meta, read_response
from muster.model.allocation import Allocation
from muster.model.cluster import Namespace
from muster.model.deployment import Deployment
from muster.model.evaluation import Evaluation
from muster.model.job_entry import JobEntry
from muster.model.node import Node
from muster.model.node_pool import NodePool
from muster.state.changes import Record
from muster.wire.bodies import SearchBody
from muster.wire.decode import printable

MAX_MATCHES = 20


class _Context(NamedTuple):
    kind: type[Record]
    id: str  # The attributes that hold a record's id and its namespace.
    namespace: str = ""


_CONTEXTS = {
    "allocs": _Context(Allocation, "assignment.id", "assignment.namespace"),
    "deployment": _Context(Deployment, "id", "namespace"),
    "evals": _Context(Evaluation, "id", "namespace"),
    "jobs": _Context(JobEntry, "id", "namespace"),
    "namespaces": _Context(Namespace, "key"),
    "node_pools": _Context(NodePool, "key"),
    "nodes": _Context(Node, "key"),
}
# Nomad's clients search these too. Muster has nothing of their kind.
_NAMES = (*_CONTEXTS, "host_volumes", "plugins", "scaling_policy", "vars", "volumes")


async def search(call: Call) -> Response:
    body = call.body(SearchBody)
    if body.filter:
        raise HttpError(400, "Filter is not supported yet")
    call.require_region(body.region)
    if body.context != "all" and body.context not in _NAMES:
        raise HttpError(
            400, f'context must be "all" or one of {", ".join(_NAMES)}; got "{printable(body.context)}"'
        )
    index = await block_on_tables(call, *(context.kind for context in _CONTEXTS.values()))
    namespace = call.parameters.text("namespace", body.namespace or "default")
    found = {
        name: await _first_ids(call, _CONTEXTS[name], namespace, body.prefix) if name in _CONTEXTS else []
        for name in (_NAMES if body.context == "all" else [body.context])
    }
    answer = {
        "Matches": {context: matches[:MAX_MATCHES] or None for context, matches in found.items()},
        "Truncations": {context: len(matches) > MAX_MATCHES for context, matches in found.items()},
    }
    return read_response(answer | query_meta(index), index)


async def _first_ids(call: Call, context: _Context, namespace: str, prefix: str) -> list[str]:
    id_of, namespace_of = attrgetter(context.id), attrgetter(context.namespace)
    is_everywhere = namespace == "*" or not context.namespace
    rows = await selected(
        call.state.tables[context.kind],
        lambda row: id_of(row).startswith(prefix) and (is_everywhere or namespace_of(row) == namespace),
    )
    if context.kind is Node:
        rows = [node for node in rows if not node.is_purged]
    return [id_of(row) for row in islice(await ordered(rows, id_of), MAX_MATCHES + 1)]
