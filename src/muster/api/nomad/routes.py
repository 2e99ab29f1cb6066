"""Every route of Nomad's API that Muster answers."""

from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.nomad import (
    agent,
    allocations,
    evaluations,
    events,
    files,
    job_changes,
    job_intake,
    jobs,
    namespaces,
    nodes,
    operator,
    search,
    services,
)
from muster.api.routing import Route


def _lacking(route: str, feature: str) -> Route:
    """For a path that would otherwise be taken for an id, or that Nomad's CLI asks for in passing."""

    async def refuse(call: Call) -> Response:
        raise HttpError(404, f"Muster does not support {feature} yet")

    method, path = route.split()
    return Route("GET" if method == "GET" else "PUT", path, refuse, "agent")


ROUTES = (
    Route("GET", "/v1/jobs", jobs.list_jobs),
    Route("PUT", "/v1/jobs", job_intake.register),
    Route("PUT", "/v1/jobs/parse", job_intake.parse, "agent"),
    Route("PUT", "/v1/validate/job", job_intake.validate),
    Route("GET", "/v1/job/{}", jobs.read_job),
    Route("PUT", "/v1/job/{}", job_intake.register),
    Route("DELETE", "/v1/job/{}", job_changes.stop, refused=("eval_priority",)),
    Route("PUT", "/v1/job/{}/plan", job_intake.plan),
    Route("PUT", "/v1/job/{}/evaluate", job_changes.evaluate),
    Route("GET", "/v1/job/{}/scale", jobs.read_scale),
    Route("PUT", "/v1/job/{}/scale", job_changes.scale),
    Route("GET", "/v1/job/{}/versions", jobs.list_versions, refused=("diff_tag",)),
    Route("GET", "/v1/job/{}/submission", jobs.read_submission),
    Route("GET", "/v1/job/{}/summary", jobs.read_summary),
    Route("GET", "/v1/job/{}/actions", jobs.list_actions),
    Route("GET", "/v1/job/{}/deployments", jobs.list_deployments),
    Route("GET", "/v1/job/{}/deployment", jobs.read_latest_deployment),
    Route("GET", "/v1/job/{}/allocations", allocations.list_of_job),
    Route("GET", "/v1/job/{}/evaluations", evaluations.list_of_job),
    Route("GET", "/v1/job/{}/services", services.list_of_job),
    Route("GET", "/v1/deployments", jobs.list_deployments),
    Route("GET", "/v1/evaluations", evaluations.list_evaluations),
    Route("GET", "/v1/evaluations/count", evaluations.count_evaluations),
    Route("GET", "/v1/evaluation/{}", evaluations.read_evaluation),
    Route("GET", "/v1/evaluation/{}/allocations", allocations.list_of_evaluation),
    Route("GET", "/v1/allocations", allocations.list_allocations),
    Route("GET", "/v1/allocation/{}", allocations.read_allocation),
    Route("GET", "/v1/allocation/{}/services", services.list_of_allocation),
    Route("GET", "/v1/allocation/{}/checks", allocations.read_checks),
    Route("PUT", "/v1/allocation/{}/stop", allocations.stop, refused=("reschedule",)),
    Route("GET", "/v1/client/allocation/{}/checks", allocations.read_checks),
    Route("PUT", "/v1/client/allocation/{}/restart", allocations.restart, "allocation"),
    Route("PUT", "/v1/client/allocation/{}/signal", allocations.signal, "allocation"),
    Route("GET", "/v1/client/fs/ls/{}", files.list_files, "allocation"),
    Route("GET", "/v1/client/fs/stat/{}", files.stat_file, "allocation"),
    Route("GET", "/v1/client/fs/cat/{}", files.read_whole_file, "allocation"),
    Route("GET", "/v1/client/fs/readat/{}", files.read_file_at, "allocation"),
    Route("GET", "/v1/client/fs/stream/{}", files.stream_file, "allocation"),
    Route("GET", "/v1/client/fs/logs/{}", files.stream_logs, "allocation"),
    Route("GET", "/v1/nodes", nodes.list_nodes),
    Route("GET", "/v1/node/{}", nodes.read_node),
    Route("GET", "/v1/node/{}/allocations", allocations.list_of_node),
    Route("GET", "/v1/services", services.list_services),
    Route("GET", "/v1/service/{}", services.read_service),
    Route("DELETE", "/v1/service/{}", services.delete_instance),
    Route("GET", "/v1/event/stream", events.stream_events),
    Route("PUT", "/v1/search", search.search),
    Route("GET", "/v1/namespaces", namespaces.list_namespaces),
    Route("PUT", "/v1/namespace", namespaces.put),
    Route("GET", "/v1/namespace/{}", namespaces.read_namespace),
    Route("PUT", "/v1/namespace/{}", namespaces.put),
    Route("DELETE", "/v1/namespace/{}", namespaces.delete),
    Route("GET", "/v1/operator/scheduler/configuration", operator.read_scheduler_config),
    Route("PUT", "/v1/operator/scheduler/configuration", operator.put_scheduler_config),
    Route("PUT", "/v1/system/gc", operator.collect_garbage),
    Route("PUT", "/v1/system/reconcile/summaries", operator.reconcile_summaries),
    Route("GET", "/v1/regions", operator.list_regions),
    Route("GET", "/v1/status/leader", operator.read_leader),
    Route("GET", "/v1/status/peers", operator.list_peers),
    Route("GET", "/v1/agent/self", agent.read_self, "agent"),
    Route("GET", "/v1/agent/health", agent.read_health, "agent"),
    Route("GET", "/v1/agent/servers", agent.list_servers, "agent"),
    Route("GET", "/v1/agent/members", agent.list_members),
    _lacking("GET /v1/client/stats", "usage statistics"),
    _lacking("GET /v1/client/allocation/{}/stats", "usage statistics"),
    _lacking("GET /v1/node/pools", "node pools"),
    _lacking("PUT /v1/node/{}/drain", "draining a node"),
    _lacking("PUT /v1/node/{}/eligibility", "making a node ineligible"),
    _lacking("PUT /v1/job/{}/dispatch", "parameterized jobs"),
    _lacking("PUT /v1/job/{}/periodic/force", "periodic jobs"),
    _lacking("PUT /v1/job/{}/revert", "reverting a job"),
    _lacking("PUT /v1/job/{}/stable", "marking a version as stable"),
)
