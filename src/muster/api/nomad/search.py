"""Finds ids by their first characters."""

import heapq
from collections.abc import Iterable

from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.nomad.reads import block_on_tables, query_meta, read_response
from muster.model.allocation import Allocation
from muster.model.cluster import Namespace
from muster.model.evaluation import Evaluation
from muster.model.job_entry import JobEntry
from muster.model.node import Node
from muster.wire.bodies import SearchBody
from muster.wire.decode import printable

MAX_MATCHES = 20

# Nomad's clients search these too. Muster has nothing of their kind.
_EMPTY_CONTEXTS = ("deployment", "host_volumes", "node_pools", "plugins", "scaling_policy", "vars", "volumes")


async def search(call: Call) -> Response:
    body = call.body(SearchBody)
    if body.filter:
        raise HttpError(400, "Filter is not supported yet")
    call.require_region(body.region)
    index = await block_on_tables(call, JobEntry, Evaluation, Allocation, Node, Namespace)
    ids = _ids(call.parameters.text("namespace", body.namespace or "default"), call)
    if body.context != "all" and body.context not in ids:
        raise HttpError(
            400, f'context must be "all" or one of {", ".join(ids)}; got "{printable(body.context)}"'
        )
    found = {
        context: heapq.nsmallest(
            MAX_MATCHES + 1, (each for each in ids[context] if each.startswith(body.prefix))
        )
        for context in (ids if body.context == "all" else [body.context])
    }
    answer = {
        "Matches": {context: matches[:MAX_MATCHES] or None for context, matches in found.items()},
        "Truncations": {context: len(matches) > MAX_MATCHES for context, matches in found.items()},
    }
    return read_response(answer | query_meta(index), index)


def _ids(namespace: str, call: Call) -> dict[str, Iterable[str]]:
    state = call.state
    return {
        "allocs": (each.key for each in state.allocations if namespace in ("*", each.assignment.namespace)),
        "evals": (each.key for each in state.evaluations if namespace in ("*", each.namespace)),
        "jobs": (each.id for each in state.jobs if namespace in ("*", each.namespace)),
        "namespaces": (each.key for each in state.namespaces),
        "nodes": (each.key for each in state.nodes),
        **dict.fromkeys(_EMPTY_CONTEXTS, ()),
    }
