"""The routes of Nomad's port for jobs, nodes and the cluster, in an order in which each write can be made."""

from functools import partial

from tests.e2e.permissions.nomad_scene import sleeper
from tests.e2e.permissions.row import MANAGEMENT, NO_SUCH_ID, OPEN, Row

SHOP, EVERYWHERE = "namespace=shop", "namespace=*"
READ_JOB, LIST_JOBS = "namespace:read-job", "namespace:list-jobs"

_NEW = {"Job": sleeper("shop-new", count=0, edition="$edition")}
_NEWER = {"Job": sleeper("shop-new", count=0, edition="newer-$edition")}
_MISPLACED = sleeper("shop-moved", "hidden", count=0)  # What the request says wins.
_TEXT = 'job "shop-text" {\n task "main" {\n driver = "raw_exec"\n }\n}'
_LOG = "path=alloc/logs/main.stdout.0"

_of_job = partial(Row, grant=READ_JOB, subject="shop-web", query=SHOP, shows="shop-web")
_by_id = partial(Row, grant=READ_JOB, query=SHOP, shows="shop-web")
_on_node = partial(_by_id, subject="$allocation", shows="")
_file = partial(Row, grant="namespace:read-fs", subject="$allocation", shows="shop-web-says")
_search = partial(Row, "PUT /v1/search", is_traceless=True)


def _list(route, grant, shows, query=""):
    return [
        Row(route, grant, query=SHOP + query, shows=shows),
        Row(route, grant, query=EVERYWHERE + query, shows=shows, is_filtered=True),
    ]


def _change(route, capability, subject, body=None, **fields):
    return Row(route, f"namespace:{capability}", subject, fields.pop("query", SHOP), body, **fields)


def _steer(action, capability, subject, body, **fields):
    route, body = f"PUT /v1/deployment/{action}/{{}}", {"DeploymentID": subject, **body}
    return _change(route, capability, subject, body, **fields)


READS = [
    *_list("GET /v1/jobs", LIST_JOBS, "shop-web"),
    *_list("GET /v1/allocations", READ_JOB, "$allocation"),
    *_list("GET /v1/evaluations", READ_JOB, "$evaluation"),
    *_list("GET /v1/evaluations/count", READ_JOB, '"Count":1', "&prefix=$evaluation"),
    *_list("GET /v1/deployments", READ_JOB, "$deployment"),
    *_list("GET /v1/services", READ_JOB, "shop-api"),
    Row("GET /v1/service/{}", READ_JOB, "shop-api", SHOP, shows="$allocation"),
    Row("GET /v1/muster/history/{}", READ_JOB, "shop-api", SHOP, shows="$allocation"),
    *_list("GET /v1/muster/services", READ_JOB, "shop-api"),
    Row("GET /v1/muster/why/{}", READ_JOB, "shop-api", SHOP, shows="$allocation"),
    _of_job("GET /v1/job/{}"),
    _of_job("GET /v1/job/{}/summary"),
    _of_job("GET /v1/job/{}/versions"),
    _of_job("GET /v1/job/{}/scale", grant="namespace:read-job-scaling"),
    _of_job("GET /v1/job/{}/actions", shows=""),
    _of_job("GET /v1/job/{}/allocations"),
    _of_job("GET /v1/job/{}/evaluations"),
    _of_job("GET /v1/job/{}/deployments"),
    _of_job("GET /v1/job/{}/deployment"),
    _of_job("GET /v1/job/{}/services"),
    Row(
        "GET /v1/job/{}/submission",
        READ_JOB,
        "shop-idle",
        SHOP + "&version=$old_version",
        shows="shop-source",
    ),
    _by_id("GET /v1/evaluation/{}", subject="$evaluation"),
    _by_id("GET /v1/evaluation/{}/allocations", subject="$evaluation"),
    _by_id("GET /v1/deployment/{}", subject="$deployment", refusal=404),
    _by_id("GET /v1/deployment/allocations/{}", subject="$deployment"),
    _by_id("GET /v1/allocation/{}", subject="$allocation"),
    # The query's namespace counts for nothing: a token for that one is refused.
    _by_id("GET /v1/evaluation/{}", subject="$evaluation", query="namespace=hidden"),
    _by_id("GET /v1/allocation/{}", subject="$allocation", query="namespace=hidden"),
    _by_id("GET /v1/allocation/{}/services", subject="$allocation"),
    _on_node("GET /v1/allocation/{}/checks"),
    _on_node("GET /v1/client/allocation/{}/checks"),
    _on_node("GET /v1/client/allocation/{}/stats"),
    _file("GET /v1/client/fs/ls/{}", query="path=/", shows="main"),
    _file("GET /v1/client/fs/stat/{}", query=_LOG, shows="main.stdout.0"),
    _file("GET /v1/client/fs/cat/{}", query=_LOG),
    _file("GET /v1/client/fs/readat/{}", query=_LOG + "&offset=0&limit=13"),
    _file("GET /v1/client/fs/stream/{}", query=_LOG + "&follow=false", shows="Data"),
    _file("GET /v1/client/fs/logs/{}", grant="namespace:read-logs", query="task=main&type=stdout&plain=true"),
    Row(
        "GET /v1/client/allocation/{}/exec",
        "namespace:alloc-exec namespace:alloc-node-exec",
        "$allocation",
        shows="shop-ran",
    ),
    Row("GET /v1/client/stats", "node:read", query="node_id=$node"),
    Row("GET /v1/client/metadata", "node:read", query="node_id=$node"),
    Row("GET /v1/nodes", "node:read", shows="$node"),
    Row("GET /v1/node/{}", "node:read", "$node", shows="$node"),
    Row("GET /v1/node/{}/allocations", "node:read", "$node"),
    Row(
        "GET /v1/node/{}/allocations", f"node:read {READ_JOB}", "$node", shows="$allocation", is_filtered=True
    ),
    Row("GET /v1/muster/nodes", "node:read", shows="$node"),
    Row("GET /v1/muster/node/{}", "node:read", "$node", shows="$node"),
    Row("GET /v1/muster/node/{}", f"node:read {READ_JOB}", "$node", shows="$allocation", is_filtered=True),
    *_list("GET /v1/muster/jobs", f"{LIST_JOBS} {READ_JOB}", "shop-web"),
    _of_job("GET /v1/muster/job/{}", shows="$allocation"),
    Row("GET /v1/node/pools", "node_pool:read", shows="shop", is_filtered=True),
    Row("GET /v1/node/pool/{}", "node_pool:read", "shop", shows="shop"),
    Row("GET /v1/node/pool/{}/nodes", "node_pool:read node:read", "shop"),
    Row(
        "GET /v1/node/pool/{}/jobs",
        f"node_pool:read {LIST_JOBS}",
        "shop",
        SHOP,
        shows="shop-pooled",
        is_filtered=True,
    ),
    Row(
        "GET /v1/node/pool/{}/jobs",
        f"node_pool:read {LIST_JOBS}",
        "shop",
        EVERYWHERE,
        shows="shop-pooled",
        is_filtered=True,
    ),
    Row("GET /v1/namespaces", "namespace:read-logs", shows="shop", is_filtered=True),
    Row("GET /v1/namespace/{}", "namespace:read-logs", "shop", shows="shop"),
    Row("GET /v1/event/stream", READ_JOB, query=SHOP + "&topic=Job&topic=Allocation&topic=Evaluation"),
    Row("GET /v1/event/stream", READ_JOB, query=SHOP + "&topic=Deployment"),
    Row("GET /v1/event/stream", READ_JOB, query=SHOP + "&topic=Service"),
    Row("GET /v1/event/stream", "node:read", query="topic=Node"),
    Row("GET /v1/event/stream", MANAGEMENT, query="topic=NodePool"),
    Row("GET /v1/event/stream", MANAGEMENT, query="topic=ACLToken"),
    Row("GET /v1/event/stream", MANAGEMENT, query=SHOP),
    _search(READ_JOB, query=SHOP, body={"Context": "jobs", "Prefix": "shop-w"}, shows="shop-web"),
    _search(READ_JOB, query=SHOP, body={"Context": "allocs"}, shows="$allocation"),
    _search(READ_JOB, query=SHOP, body={"Context": "evals", "Prefix": "$evaluation"}, shows="$evaluation"),
    _search(
        READ_JOB, query=SHOP, body={"Context": "deployment", "Prefix": "$deployment"}, shows="$deployment"
    ),
    _search(READ_JOB, query=EVERYWHERE, body={"Context": "allocs"}, shows="$allocation", is_filtered=True),
    _search(READ_JOB, query=SHOP, body={"Context": "all"}, shows="$allocation", is_filtered=True),
    _search(READ_JOB, query=SHOP, body={"Context": "namespaces"}, shows="shop"),
    _search("variables:list", query=SHOP, body={"Context": "vars"}, shows="shop/kept", is_filtered=True),
    _search("node:read", body={"Context": "nodes"}, shows="$node"),
    _search("node_pool:read", body={"Context": "node_pools"}, shows="shop", is_filtered=True),
    Row(
        "PUT /v1/jobs/parse",
        "namespace:parse-job",
        "",
        SHOP,
        {"JobHCL": _TEXT},
        shows="shop-text",
        is_traceless=True,
    ),
    Row("PUT /v1/validate/job", READ_JOB, body=_NEW, is_traceless=True),
    Row("PUT /v1/job/{}/plan", "namespace:plan-job", "shop-new", body=_NEW, is_traceless=True),
    Row("GET /v1/operator/scheduler/configuration", "operator:read", shows="SchedulerAlgorithm"),
    Row("GET /v1/muster/bridge", "operator:read", shows="ClusterID"),
    Row("GET /v1/operator/raft/configuration", MANAGEMENT, shows="Servers"),
    Row("GET /v1/agent/self", "agent:read", shows="config"),
    Row("GET /v1/muster/debug/agent", "agent:read", shows="Stacks"),
    Row("GET /v1/muster/debug/server", "agent:read", shows="Stacks"),
    Row("GET /v1/muster/debug/servers", "agent:read", shows="HTTPAddress"),
    Row("GET /v1/muster/debug/node/{}", "agent:read", "$node", shows="Stacks"),
    *_list("GET /v1/muster/debug/services", READ_JOB, "shop-api"),
    Row("GET /v1/agent/servers", "agent:read"),
    Row("GET /v1/agent/members", "node:read", shows="Members"),
    Row("GET /v1/agent/health", OPEN),
    Row("GET /v1/metrics", READ_JOB, shows='"namespace":"shop', is_filtered=True),
    Row("GET /v1/status/leader", OPEN),
    Row("GET /v1/status/peers", OPEN),
    Row("GET /v1/regions", OPEN, shows="global"),
]

_SCALE = {"Target": {"Group": "app"}, "Count": 0, "Message": "$edition"}
_HEALTHY = {"HealthyAllocationIDs": ["$canary"]}
_LIFECYCLE = partial(_change, capability="alloc-lifecycle")

WRITES = [
    Row("PUT /v1/jobs", "namespace:register-job", body=_NEW),
    Row("PUT /v1/job/{}", "namespace:register-job", "shop-new", body=_NEWER),
    Row("PUT /v1/jobs", "namespace:register-job", query=SHOP, body={"Job": _MISPLACED}),
    Row(
        "PUT /v1/jobs",
        "namespace:register-job",
        body={"Job": _MISPLACED | {"Priority": 9}, "Namespace": "shop"},
    ),
    _change(
        "PUT /v1/job/{}/stable",
        "stable-job",
        "shop-idle",
        {"JobID": "shop-idle", "JobVersion": "$old_version", "Stable": True},
    ),
    _change(
        "PUT /v1/job/{}/revert",
        "revert-job",
        "shop-idle",
        {"JobID": "shop-idle", "JobVersion": "$old_version"},
    ),
    _change("PUT /v1/job/{}/scale", "scale-job", "shop-idle", _SCALE),
    _change("PUT /v1/job/{}/evaluate", "evaluate-job", "shop-idle"),
    _change("PUT /v1/job/{}/dispatch", "dispatch-job", "shop-task", {}),
    _change("PUT /v1/job/{}/dispatch/payload", "dispatch-job", "shop-task", b"payload"),
    _change("PUT /v1/job/{}/periodic/force", "force-periodic-job", "shop-cron"),
    _change("PUT /v1/job/{}/tag", "tag-job-version", "shop-idle/versions/v1", {"Version": 0}, status=400),
    _change("DELETE /v1/job/{}/tag", "tag-job-version", "shop-idle/versions/v1", status=400),
    _change("DELETE /v1/job/{}", "deregister-job", "shop-stopped"),
    _change("DELETE /v1/job/{}", "purge-job", "shop-purged", query=SHOP + "&purge=true"),
    _steer("allocation-health", "set-alloc-health-deployment", "$rollout", _HEALTHY),
    _steer("promote", "promote-deployment", "$rollout", {"All": True}),
    _steer("pause", "pause-deployment", "$stuck", {"Pause": True}),
    _steer("unblock", "unblock-deployment", "$stuck", {}, status=400),
    _steer("fail", "fail-deployment", "$stuck", {}),
    _LIFECYCLE(
        "PUT /v1/client/allocation/{}/signal",
        subject="$allocation",
        body={"Signal": "SIGCONT"},
        is_traceless=True,
    ),
    _LIFECYCLE("PUT /v1/client/allocation/{}/restart", subject="$allocation", body={}),
    _LIFECYCLE("PUT /v1/allocation/{}/stop", subject="$canary"),
    _change("PUT /v1/client/allocation/{}/gc", "gc-allocation", "$done", is_traceless=True),
    _change("GET /v1/client/allocation/{}/gc", "gc-allocation", "$over"),
    _change("DELETE /v1/service/{}", "delete-service-registration", "shop-api/$instance", status=409),
    Row("DELETE /v1/evaluations", MANAGEMENT, body={"EvalIDs": ["$evaluation"]}, status=400),
    Row(
        "PUT /v1/client/metadata",
        "node:write",
        query="node_id=$node",
        body={"Meta": {"rack": "$edition"}},
        is_post=True,
    ),
    Row("PUT /v1/node/{}/eligibility", "node:write", "$node", body={"Eligibility": "ineligible"}),
    Row("PUT /v1/node/{}/drain", "node:write", "$node", body={"MarkEligible": True}),
    Row("PUT /v1/node/{}/evaluate", "node:write", "$node", is_traceless=True),
    Row("PUT /v1/node/pools", "node_pool:write", body={"Name": "shop", "Description": "$edition"}),
    Row("PUT /v1/node/pool/{}", "node_pool:write", "shop", body={"Name": "shop", "Description": "Shop"}),
    Row("DELETE /v1/node/pool/{}", "node_pool:delete", "shop-spare"),
    Row("PUT /v1/namespace", MANAGEMENT, body={"Name": "shop", "Description": "$edition"}),
    Row("PUT /v1/namespace/{}", MANAGEMENT, "shop", body={"Name": "shop", "Description": "Shop"}),
    Row("DELETE /v1/namespace/{}", MANAGEMENT, "spare"),
    Row("PUT /v1/operator/scheduler/configuration", "operator:write", body={"SchedulerAlgorithm": "spread"}),
    Row("PUT /v1/agent/force-leave", "agent:write", query="node=nobody", status=404),
    Row("PUT /v1/system/reconcile/summaries", MANAGEMENT, is_traceless=True),
    Row("PUT /v1/client/gc", "node:write", query="node_id=$node", is_traceless=True),
    Row("GET /v1/client/gc", "node:write", query="node_id=$node"),
    Row("PUT /v1/system/gc", MANAGEMENT, is_traceless=True),
    Row("PUT /v1/node/{}/purge", "node:write", NO_SUCH_ID, status=404),
]
