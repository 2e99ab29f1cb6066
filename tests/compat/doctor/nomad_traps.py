"""Missing entries in jobs that scaling to the current count would harm, or that refuse it."""

from tests.compat.doctor.nomad_faults import NO_SECOND_CHANCE, delete_live_entry, start, wait_for_deployment
from tests.compat.doctor.ward_tools import (
    allocations,
    httpd,
    job,
    nomad_entries,
    pids,
    running,
    service,
    submit,
    web_job,
)
from tests.harness.jobs import http_check, shell_task
from tests.harness.programs import require
from tests.harness.waiting import eventually

# With no progress deadline, the first unhealthy allocation fails the deployment.
_ONE_BY_ONE = {"MaxParallel": 1, "MinHealthyTime": 1, "HealthCheck": "task_states", "ProgressDeadline": 0}


def after_failed_deployment(ward, server, name="failed"):
    """A bad version took one of three allocations. Scaling would give it the next."""
    group = {"Count": 3, "Update": _ONE_BY_ONE, **NO_SECOND_CHANCE}
    start(ward, server, web_job(name, group=group))
    wait_for_deployment(server, name, "successful")
    bad = httpd(Config={"command": "/no/such/program"})
    submit(server, job(name, bad, services=[service(name)], group=group))
    wait_for_deployment(server, name, "failed")
    eventually(lambda: len(running(server, name)) == len(nomad_entries(server, name)) == 2)
    eventually(lambda: len(pids(ward, name)) == 2)
    return delete_live_entry(ward, server, nomad_entries(server, name)[0])


def beside_a_canary(ward, server, name="canary"):
    """The deployment waits to be promoted, and the old allocation loses its entry."""
    group = {"Update": {**_ONE_BY_ONE, "Canary": 1}}
    entry = start(ward, server, web_job(name, group=group))
    wait_for_deployment(server, name, "successful")
    submit(server, job(name, httpd(Env={"VERSION": "2"}), services=[service(name)], group=group))
    eventually(lambda: len(running(server, name)) == len(nomad_entries(server, name)) == 2)
    eventually(lambda: len(pids(ward, name)) == 2)
    wait_for_deployment(server, name, "running")
    return delete_live_entry(ward, server, entry)


def during_first_deployment(ward, server, name="deploying"):
    """Every allocation is on the job's version, and nobody has yet said that it is healthy."""
    entry = start(ward, server, web_job(name, group={"Update": {**_ONE_BY_ONE, "HealthCheck": "manual"}}))
    wait_for_deployment(server, name, "running")
    return delete_live_entry(ward, server, entry)


def in_system_job(ward, server, name="system"):
    entry = start(ward, server, job(name, httpd(Services=[service(name)]), Type="system"))
    return delete_live_entry(ward, server, entry)


def in_half_done_batch_job(ward, server, name="batch"):
    """One of two allocations has finished. A new version of the job would run its work again."""
    script = f'[ "$NOMAD_ALLOC_INDEX" = 0 ] || exec {require("busybox")} httpd -f -p "$NOMAD_PORT_http"'
    task = shell_task("web", script)
    submit(server, job(name, task, services=[service(name)], group={"Count": 2}, Type="batch"))
    eventually(
        lambda: sorted(each["ClientStatus"] for each in allocations(server, name)) == ["complete", "running"]
    )
    eventually(lambda: len(nomad_entries(server, name)) == len(pids(ward, name)) == 1)
    return delete_live_entry(ward, server, nomad_entries(server, name)[0])


def scale_to_current_count(server, job_id):
    count = server.api.get(f"/v1/job/{job_id}")["TaskGroups"][0]["Count"]
    return server.api.request("POST", f"/v1/job/{job_id}/scale", {"Count": count, "Target": {"Group": "app"}})


def on_node_that_no_longer_qualifies(ward, server, client, name="misplaced"):
    """Scaling would stop the allocation, or leave it behind on the old version."""

    def set_role(role):
        client.api.post("/v1/client/metadata", {"Meta": {"role": role}})
        node_id = next(each["ID"] for each in server.api.get("/v1/nodes") if each["Name"] == client.name)
        eventually(lambda: server.api.get(f"/v1/node/{node_id}")["Meta"].get("role") == role, interval=0.2)

    set_role("web")
    entry = start(
        ward,
        server,
        web_job(name, Constraints=[{"LTarget": "${meta.role}", "Operand": "=", "RTarget": "web"}]),
    )
    set_role("database")
    return delete_live_entry(ward, server, entry)


def beside_a_sick_allocation(ward, server, client, name="sickly"):
    """Scaling would start a deployment that fails, after which Nomad reschedules nothing."""
    group = {"Count": 2, "Update": {**_ONE_BY_ONE, "HealthCheck": "checks"}}
    template = {"DestPath": "local/well", "EmbeddedTmpl": "yes"}
    services = [service(name, Checks=[http_check(Path="/local/well")])]
    entry = start(ward, server, job(name, httpd(Templates=[template]), services=services, group=group))
    wait_for_deployment(server, name, "successful")
    [other] = [each["ID"] for each in running(server, name) if each["ID"] != entry["AllocID"]]
    (client.data / "alloc" / other / "web/local/well").unlink()
    eventually(
        lambda: "failure" in str(server.api.get(f"/v1/client/allocation/{other}/checks")), interval=0.2
    )
    return delete_live_entry(ward, server, entry)
