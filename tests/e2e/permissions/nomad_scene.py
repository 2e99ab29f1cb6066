"""What the rows of Nomad's port ask about. Muster and Nomad are given the same.

A right token is for all that is named "shop", and must never be shown anything that is named "hidden".
"""

from tests.harness.jobs import SECOND, group, job, service, shell_task
from tests.harness.waiting import eventually

_NOWHERE = [{"LTarget": "${node.class}", "Operand": "=", "RTarget": "none"}]
_BY_HAND = {"HealthCheck": "manual", "HealthyDeadline": 1800 * SECOND, "ProgressDeadline": 3600 * SECOND}


def sleeper(name, namespace="shop", *, count=1, edition="1", services=(), **fields):
    main = shell_task("main", f"echo {name}-says; exec sleep 3600", Env={"EDITION": edition})
    app = group(main, Count=count, Services=[service(each, Checks=[]) for each in services])
    defaults = {"Namespace": namespace, "NodePool": "all", "Update": _BY_HAND | {"MaxParallel": 1}}
    return job(app, name=name, **defaults | fields)


def stage_nomad(api, edition="1"):
    """Returns the names for the rows. Another edition sets up again what the rows have used up."""
    names = {"node": next(each["ID"] for each in api.get("/v1/nodes")), "edition": edition}
    for name in ("shop", "hidden"):
        api.post("/v1/namespace", {"Name": name})
        api.post("/v1/node/pools", {"Name": name})
        _run(api, sleeper(f"{name}-web", name, services=[f"{name}-api"]))
        _run(api, sleeper(f"{name}-pooled", name, count=0, NodePool="shop"))
        for path in ("shop/kept", "shop/gone", "hidden/kept"):
            api.put(f"/v1/var/{path}?namespace={name}", {"Items": {"word": f"{name}-secret"}})
    api.post("/v1/operator/scheduler/configuration", {"SchedulerAlgorithm": "binpack"})
    api.post("/v1/namespace", {"Name": "spare"})
    api.post("/v1/node/pools", {"Name": "shop-spare"})
    for each in (f"old-{edition}", edition):
        _run(api, sleeper("shop-idle", count=0, edition=each), Submission={"Source": "shop-source"})
    for name in ("shop-stopped", "shop-purged"):
        _run(api, sleeper(name, count=0, edition=edition))
    _run(api, sleeper("shop-stuck", edition=edition, Constraints=_NOWHERE))
    waiting = {"Type": "batch", "Update": None, "Constraints": _NOWHERE}
    _run(api, sleeper("shop-task", ParameterizedJob={"Payload": "optional"}, **waiting))
    _run(api, sleeper("shop-cron", Periodic={"Enabled": True, "Spec": "0 0 29 2 *"}, **waiting))
    for name in ("done", "over"):
        _run(
            api,
            job(
                group(shell_task("main", "true")),
                name=f"shop-{name}-{edition}",
                Namespace="shop",
                Type="batch",
            ),
        )
    rollout, canaries = f"shop-rollout-{edition}", _BY_HAND | {"MaxParallel": 1, "Canary": 1}
    _run(api, sleeper(rollout, Update=canaries))
    names["first"] = _allocation(api, rollout, "running")["ID"]
    _run(api, sleeper(rollout, edition="2", Update=canaries))
    names["canary"] = _allocation(api, rollout, "running", version=1)["ID"]
    names["rollout"] = _deployment(api, rollout)
    names["stuck"] = _deployment(api, "shop-stuck")
    for name in ("done", "over"):
        names[name] = _allocation(api, f"shop-{name}-{edition}", "complete")["ID"]
    for name, prefix in (("shop", ""), ("hidden", "hidden_")):
        names |= _names_of_web(api, name, prefix)
    names["old_version"] = api.get("/v1/job/shop-idle?namespace=shop")["Version"] - 1
    return names


def _names_of_web(api, name, prefix):
    allocation = _allocation(api, f"{name}-web", "running", namespace=name)
    (instance,) = eventually(lambda: api.get(f"/v1/service/{name}-api?namespace={name}"))
    logs = f"/v1/client/fs/logs/{allocation['ID']}?task=main&type=stdout&plain=true"
    eventually(lambda: "says" in api.request("GET", logs).text)
    return {
        f"{prefix}allocation": allocation["ID"],
        f"{prefix}evaluation": allocation["EvalID"],
        f"{prefix}deployment": _deployment(api, f"{name}-web", name),
        f"{prefix}instance": instance["ID"],
    }


def _run(api, document, **fields):
    api.post("/v1/jobs", {"Job": document, **fields})


def _allocation(api, job_id, status, *, namespace="shop", version=0):
    def found():
        rows = api.get(f"/v1/job/{job_id}/allocations?namespace={namespace}")
        wanted = {"ClientStatus": status, "JobVersion": version, "DesiredStatus": "run"}
        return next(each for each in rows if each.items() >= wanted.items())

    return eventually(found)


def _deployment(api, job_id, namespace="shop"):
    def of_latest_version():
        deployment = api.get(f"/v1/job/{job_id}/deployment?namespace={namespace}")
        version = api.get(f"/v1/job/{job_id}?namespace={namespace}")["Version"]
        return deployment["JobVersion"] == version and deployment["ID"]

    return eventually(of_latest_version)
