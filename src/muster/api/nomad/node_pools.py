"""Reading and changing node pools, and listing what is in one."""

from functools import partial

from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.nomad.filters import requested_filter
from muster.api.nomad.jobs import list_jobs_among
from muster.api.nomad.nodes import list_nodes_among
from muster.api.nomad.reads import block_on_tables, list_response, page, read_record, read_response
from muster.api.routing import Route
from muster.control.node_pools import delete_node_pool, jobs_in_pool, put_node_pool
from muster.model.node_pool import ALL, NodePool
from muster.wire.node_pool import NodePoolBody, node_pool_from_wire, node_pool_to_wire


async def list_pools(call: Call) -> Response:
    prefix = call.parameters.text("prefix")
    keep = requested_filter(call, node_pool_to_wire)
    index = await block_on_tables(call, NodePool)
    rows = (pool for pool in call.state.node_pools if pool.name.startswith(prefix))
    shown, headers = await page(call, rows, lambda pool: (pool.name,), index, keep)
    return await list_response(shown, node_pool_to_wire, headers)


async def read_pool(call: Call) -> Response:
    pool, index = await read_record(call, NodePool, "node pool not found")
    return read_response(node_pool_to_wire(pool), index)


async def put(call: Call) -> Response:
    pool = node_pool_from_wire(call.body(NodePoolBody))
    if call.subject not in ("", pool.name):
        raise HttpError(400, "Node pool name does not match request path")
    commit = await call.server.submit(partial(put_node_pool, pool=pool))
    return Response(200, {"X-Nomad-Index": str(commit.index)})


async def delete(call: Call) -> Response:
    commit = await call.server.submit(partial(delete_node_pool, name=call.subject))
    return Response(200, {"X-Nomad-Index": str(commit.index)})


async def list_nodes(call: Call) -> Response:
    return await list_nodes_among(
        call, lambda state: state.nodes if call.subject == ALL else state.nodes.by("pool", call.subject)
    )


async def list_jobs(call: Call) -> Response:
    return await list_jobs_among(call, partial(jobs_in_pool, name=call.subject))


ROUTES = (
    Route("GET", "/v1/node/pools", list_pools),
    Route("PUT", "/v1/node/pools", put),
    Route("GET", "/v1/node/pool/{}", read_pool),
    Route("PUT", "/v1/node/pool/{}", put),
    Route("DELETE", "/v1/node/pool/{}", delete),
    Route("GET", "/v1/node/pool/{}/nodes", list_nodes),
    Route("GET", "/v1/node/pool/{}/jobs", list_jobs),
)
