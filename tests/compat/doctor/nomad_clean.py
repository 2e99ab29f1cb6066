"""A cluster with nothing wrong in either catalog, made of what a careless rule would take for drift."""

from tests.compat.doctor.ward_tools import (
    allocations,
    consul_entries,
    httpd,
    job,
    nomad_entries,
    run,
    running,
    service,
    submit,
    tcp_check,
    together,
    web_job,
)
from tests.harness.jobs import http_check, shell_task
from tests.harness.waiting import eventually

PROVIDERS = ("nomad", "consul")
NAMESPACES = ("default", "shop", "bank")


def start_host(ward, **server_settings):
    """A server, and one client with Consul beside it."""
    consul, server = together(
        lambda: ward.start_consul("127.0.0.11"),
        lambda: ward.start_nomad_server("127.0.0.10", server=server_settings),
    )
    return server, ward.start_nomad_client(server, "127.0.0.11", consul)


def entries(ward, server, provider, name, namespace="default"):
    return nomad_entries(server, name, namespace) if provider == "nomad" else consul_entries(ward, name)


def everything(ward, server):
    """What a repair could change: the entries of both catalogs, the jobs' versions, and the processes."""
    found = set()
    for namespace in server.api.get("/v1/services?namespace=*"):
        for each in namespace["Services"]:
            listed = nomad_entries(server, each["ServiceName"], namespace["Namespace"])
            found |= {("nomad", entry["ID"], entry["CreateIndex"]) for entry in listed}
    for name in ward.consul.api.get("/v1/catalog/services"):
        listed = consul_entries(ward, name)
        found |= {("consul", entry["ServiceID"], entry["CreateIndex"]) for entry in listed}
    for each in server.api.get("/v1/allocations?namespace=*"):
        restarts = sum(state["Restarts"] for state in each["TaskStates"].values())
        found.add(("allocation", each["ID"], each["ClientStatus"], restarts))
    return found | job_indexes(server)


def job_indexes(server):
    listed = server.api.get("/v1/jobs?namespace=*")
    return {("job", each["Namespace"], each["ID"], each["JobModifyIndex"]) for each in listed}


def run_in_every_namespace(ward, server):
    """Jobs and services of the same names in each, one for each provider."""
    for namespace in NAMESPACES[1:]:
        server.api.post(f"/v1/namespace/{namespace}", {"Name": namespace})
    wanted = [web_job(f"{each}-web", each, Namespace=where) for each in PROVIDERS for where in NAMESPACES]
    together(*(lambda each=each: run(server, each) for each in wanted))
    eventually(lambda: all(nomad_entries(server, "nomad-web", each) for each in NAMESPACES))
    eventually(lambda: len(consul_entries(ward, "consul-web")) == len(NAMESPACES))


def run_oddities(ward, server, client):
    recipes = (_runtime_variables, _batch_jobs, _dispatched_job, _failing_check, _shapes)
    together(
        *(
            lambda recipe=recipe, provider=provider: recipe(ward, server, client, provider)
            for recipe in recipes
            for provider in PROVIDERS
        )
    )


def _wait_for(ward, server, provider, counts):
    def reached():
        assert {name: len(entries(ward, server, provider, name)) for name in counts} == counts
        return True

    eventually(reached, timeout=90, interval=0.2)


def _runtime_variables(ward, server, client, provider):
    of_group = ["index-${NOMAD_ALLOC_INDEX}", "on-${node.unique.name}", "${NOMAD_META_tier}", "${TASKGROUP}"]
    of_task = ["${COLOUR}", "${attr.kernel.name}-${NOMAD_TASK_NAME}"]
    web = httpd(Env={"COLOUR": "blue"}, Services=[service(f"v-{name}", provider) for name in of_task])
    services = [service(f"v-{name}", provider) for name in of_group]
    run(server, job(f"{provider}-vars", web, services=services, group={"Count": 2}, Meta={"tier": "gold"}))
    counts = {"index-0": 1, "index-1": 1, f"on-{client.name}": 2, "gold": 2, "app": 2}
    counts |= {"blue": 2, "linux-web": 2}
    _wait_for(ward, server, provider, {f"v-{name}": count for name, count in counts.items()})


def _batch_jobs(ward, server, _client, provider):
    busy, done = f"{provider}-busy", f"{provider}-done"
    submit(server, job(done, shell_task("work", "true"), services=[service(done, provider)], Type="batch"))
    run(server, web_job(busy, provider, Type="batch"))
    eventually(lambda: [each["ClientStatus"] for each in allocations(server, done)] == ["complete"], 90, 0.2)
    _wait_for(ward, server, provider, {busy: 1, done: 0})


def _dispatched_job(ward, server, _client, provider):
    """The parent declares a service and runs nothing. The child has a slash in its id."""
    name = f"{provider}-dispatched"
    submit(server, web_job(name, provider, Type="batch", ParameterizedJob={"Payload": "optional"}))
    child = server.api.post(f"/v1/job/{name}/dispatch", {})["DispatchedJobID"]
    eventually(lambda: running(server, child), timeout=90, interval=0.2)
    _wait_for(ward, server, provider, {name: 1})


def _failing_check(ward, server, client, provider):
    """It passes first, because Consul is slow to show the output of a check that never did."""
    name = f"{provider}-sick"
    (allocation,) = run(server, web_job(name, provider, checks=[http_check(Path="/local/well")]))
    flag = client.data / "alloc" / allocation["ID"] / "web" / "local" / "well"

    def statuses():
        if provider == "consul":
            return [each["Status"] for each in ward.consul.api.get(f"/v1/health/checks/{name}")]
        checks = server.api.get(f"/v1/client/allocation/{allocation['ID']}/checks")
        return [each["Status"] for each in checks.values()]

    flag.touch()
    eventually(lambda: statuses() in (["passing"], ["success"]), timeout=90, interval=0.2)
    flag.unlink()
    eventually(lambda: statuses() in (["critical"], ["failure"]), timeout=90, interval=0.2)
    _wait_for(ward, server, provider, {name: 1})


def _shapes(ward, server, _client, provider):
    """One name on two ports and at both levels, a service with no port, and a system job."""
    name = f"{provider}-twice"
    services = [
        service(name, provider, Checks=[tcp_check()]),
        service(name, provider, PortLabel="closed-port"),
        service(f"{provider}-portless", provider, PortLabel=""),
    ]
    network = {"Networks": [{"DynamicPorts": [{"Label": "http"}, {"Label": "closed-port"}]}]}
    web = httpd(Services=[service(name, provider)])
    run(server, job(name, web, services=services, group=network, Type="system"))
    _wait_for(ward, server, provider, {name: 3, f"{provider}-portless": 1})
