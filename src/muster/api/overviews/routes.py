"""The routes of the web page's overviews."""

from muster.api.needs import Need, in_namespace, in_nomad
from muster.api.nomad.access import READ_JOB, to_list
from muster.api.overviews import jobs, nodes
from muster.api.routing import Route

_TO_LIST, _TO_READ = to_list("list-jobs"), to_list(READ_JOB)
_TO_LIST_AND_READ = Need(
    f"{_TO_LIST.text} and {_TO_READ.text}", lambda call: _TO_LIST.is_met(call) and _TO_READ.is_met(call)
)

ROUTES = (
    Route("GET", "/v1/muster/jobs", jobs.list_jobs, needs=_TO_LIST_AND_READ),
    Route("GET", "/v1/muster/job/{}", jobs.read_job, needs=in_namespace(READ_JOB)),
    Route("GET", "/v1/muster/nodes", nodes.list_nodes, needs=in_nomad("node", "read")),
    Route("GET", "/v1/muster/node/{}", nodes.read_node, needs=in_nomad("node", "read")),
)
