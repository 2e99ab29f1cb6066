"""Recipes for the faults of Consul's catalog. Each asserts its signature, and returns catalog entries."""

from functools import partial
from pathlib import Path

from tests.compat.doctor import consul_hosts as hosts
from tests.compat.doctor.consul_hosts import (
    alloc_id,
    catalog_checks,
    file_check,
    listed,
    serve,
    statuses,
    wait,
)
from tests.compat.doctor.ward_tools import (
    WAITS_FOR_ITS_CLIENT,
    consul_entries,
    job,
    pids,
    run,
    service,
    submit,
    together,
    wait_for_log,
    web_job,
)
from tests.harness import jobs

_NO_SECOND_TRY = {
    "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
    "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
}


def _allocation(server, entry):
    return server.api.get(f"/v1/allocation/{alloc_id(entry)}")


def zombies_on_agent(ward, server, host):
    """C1, twice: one whose allocation is lost, and one without a check whose job was purged."""
    lost, purged = together(
        lambda: serve(ward, server, host, "lost"), lambda: serve(ward, server, host, "purged", checks=[])
    )
    hosts.lose_nomad(ward, server, host)
    server.api.delete("/v1/job/purged?purge=true")
    wait(lambda: statuses(catalog_checks(ward, lost)) == ["critical"])
    assert {lost["ServiceID"], purged["ServiceID"]} <= host.services().keys()
    wait(lambda: hosts.in_rotation(ward, "purged"))
    return lost, purged


def many_zombies(ward, server, host, count, name="many"):
    """C1, for one allocation with this many entries of one name."""
    ports = [{"Label": label} for label in ("http", *(f"p{number}" for number in range(1, count)))]
    services = [service(name, "consul", PortLabel=each["Label"]) for each in ports]
    run(server, job(name, services=services, on=host.nomad, group={"Networks": [{"DynamicPorts": ports}]}))
    wait(lambda: len(consul_entries(ward, name)) == count)
    hosts.lose_nomad(ward, server, host)
    return consul_entries(ward, name)


def rewritten_zombie(ward, server, host, name="rewritten"):
    """C2. Each task ends when a file appears, so the update cannot miss the time between them."""
    cue = ward.folder / name

    def until(suffix, then):
        file = f"{cue}.{suffix}"
        return f"trap '' INT TERM; touch {file}-waits; until [ -e {file} ]; do sleep 0.2; done; {then}"

    def version(tag):
        leader = jobs.shell_task("leader", until("leader", "exit 1"), Leader=True)
        sibling = jobs.shell_task("sibling", until("sibling", "exit"), KillTimeout=30 * jobs.SECOND)
        services = [service(name, "consul", Tags=[tag])]
        return job(name, leader, sibling, services=services, on=host.nomad, group=_NO_SECOND_TRY)

    run(server, version("first"))
    listed(ward, name)
    wait(Path(f"{cue}.sibling-waits").exists)
    Path(f"{cue}.leader").touch()
    wait(lambda: not consul_entries(ward, name))
    submit(server, version("second"))
    entry = listed(ward, name)
    Path(f"{cue}.sibling").touch()
    wait(lambda: _allocation(server, entry)["ClientStatus"] == "failed")
    wait(lambda: not ward.processes(NOMAD_JOB_ID=name))
    assert host.services()[entry["ServiceID"]]["Tags"] == ["second"]
    return entry


def delete_token(ward, host):
    """The agent goes on using the deleted token for whatever was registered with it."""
    [own] = hosts.client_entries(ward, host)
    wait(lambda: statuses(catalog_checks(ward, own)) == ["passing"])  # Or this check would freeze too.
    link = host.nomad.config["consul"]
    old = {"X-Consul-Token": link["token"]}
    accessor = ward.consul.api.request("GET", "/v1/acl/token/self", headers=old).json["AccessorID"]
    ward.consul.api.delete(f"/v1/acl/token/{accessor}")
    wait(lambda: host.consul.api.request("GET", "/v1/agent/services", headers=old).status == 403)


def _replace_token(ward, server, host, entries):
    """Returns once the client has restored their allocations, which only its log tells.

    One that is stopped sooner is deregistered and then registered with the new token, and leaves no orphan.
    """
    delete_token(ward, host)
    host.nomad.kill()
    host.nomad.config["consul"]["token"] = ward.consul_token()["SecretID"]
    host.nomad.config["log_level"] = "debug"
    host.nomad.start()
    for entry in entries:
        wait_for_log(host.nomad, "lifecycle start condition has been met", alloc_id(entry))
    wait(lambda: hosts.node_status(server, host) == "ready")
    wait(lambda: {_allocation(server, entry)["ClientStatus"] for entry in entries} == {"running"})


def token_faults(ward, server, host):
    """C3, C4, a check that its job has dropped, and an entry that the agent cannot sync. They need ACLs."""
    group = WAITS_FOR_ITS_CLIENT  # However long its restart takes.
    run(server, web_job("frozen", "consul", on=host.nomad, checks=[file_check()], group=group))
    names = ("orphan", "trimmed", "unlisted")
    orphan, trimmed, unlisted = together(*(partial(serve, ward, server, host, n, group=group) for n in names))
    frozen = listed(ward, "frozen")
    wait(lambda: statuses(catalog_checks(ward, frozen)) == ["critical"])
    _replace_token(ward, server, host, (orphan, frozen, trimmed, unlisted))

    server.api.delete("/v1/job/orphan")
    ward.consul.api.put("/v1/catalog/deregister", {key: unlisted[key] for key in ("Node", "ServiceID")})
    submit(server, web_job("trimmed", "consul", on=host.nomad, group=group))
    (host.nomad.data / "alloc" / alloc_id(frozen) / "web/local/ready").touch()
    wait(lambda: _allocation(server, orphan)["ClientStatus"] == "complete")
    wait(lambda: orphan["ServiceID"] not in host.services())
    wait(lambda: not host.checks(trimmed["ServiceID"]))
    wait(lambda: statuses(host.checks(frozen["ServiceID"])) == ["passing"])

    wait(lambda: not pids(ward, "orphan"))
    wait(lambda: hosts.in_rotation(ward, "orphan"))
    assert statuses(catalog_checks(ward, frozen)) == ["critical"]
    assert len(catalog_checks(ward, trimmed)) == 1
    return orphan, frozen, trimmed, unlisted


def silent_check(ward, server, host, name="silent"):
    """C5. With ACLs on it lasts only where the agent has a token."""
    run(server, web_job(name, "consul", on=host.nomad, checks=[file_check(Interval=3 * jobs.SECOND)]))
    entry = listed(ward, name)

    def agents_output():
        return [each["Output"] for each in host.checks(entry["ServiceID"]) if "404" in each["Output"]]

    wait(agents_output)
    [seen] = wait(lambda: catalog_checks(ward, entry))
    if seen["Output"]:  # The first probe comes at a random time, and this one beat the first sync.
        ward.consul.api.put(
            "/v1/catalog/register",
            {"Node": entry["Node"], "SkipNodeUpdate": True, "Check": seen | {"Output": ""}},
        )
    assert [(each["Status"], each["Output"]) for each in catalog_checks(ward, entry)] == [("critical", "")]
    return entry


def dead_node(ward, server, host, name="stranded"):
    """C6: the whole machine is lost."""
    entry = serve(ward, server, host, name)
    together(lambda: hosts.lose_consul(ward, host), lambda: hosts.lose_nomad(ward, server, host))
    assert consul_entries(ward, name)
    return entry


def stale_agent_entry(ward, server, host):
    """C7. Returns the stale entry and the current one."""
    [stale] = hosts.client_entries(ward, host)
    host.nomad.kill()
    host.nomad.config["consul"]["tags"] = ["retagged"]
    host.nomad.start()
    [current] = wait(
        lambda: [each for each in hosts.client_entries(ward, host) if "retagged" in each["ServiceTags"]]
    )
    for entry in (stale, current):
        wait(lambda entry=entry: statuses(catalog_checks(ward, entry)) == ["passing"])
    wait(lambda: hosts.node_status(server, host) == "ready")
    return stale, current


def missing_entry(ward, host, entry):
    """Someone deregisters a live service. Nomad writes it again at its next sync, within 30 s."""
    host.consul.api.put(f"/v1/agent/service/deregister/{entry['ServiceID']}")
    wait(lambda: not consul_entries(ward, entry["ServiceName"]))


def copy_under(ward, entry, node, address):
    """The entry again, under a node that has no agent, so that nothing ever syncs or fails it."""
    copy = {"ID": entry["ServiceID"], "Service": entry["ServiceName"], "Port": entry["ServicePort"]}
    ward.consul.api.put("/v1/catalog/register", {"Node": node, "Address": address, "Service": copy})
    assert node in [each["Node"]["Node"] for each in hosts.in_rotation(ward, entry["ServiceName"])]
    return entry | {"Node": node, "Address": address}


def renamed_agent(ward, server, host, name="moved"):
    """The Consul agent comes back wiped and under a new name. Returns the former and current entries."""
    former = serve(ward, server, host, name)
    dead = hosts.Host(host.consul, host.nomad)
    host.consul.kill()
    host.consul = ward.start_consul(dead.consul.address, node_name=f"{dead.consul.name}-renamed")
    serve(ward, server, host, f"{name}-nudge")  # A new service makes Nomad sync now, not in 30 s.
    [current] = wait(lambda: [each for each in consul_entries(ward, name) if each["Node"] != former["Node"]])
    wait(lambda: statuses(catalog_checks(ward, current)) == ["passing"])
    hosts.lose_consul(ward, dead)
    assert (current["ServiceID"], current["Address"]) == (former["ServiceID"], former["Address"])
    assert len(consul_entries(ward, name)) == 2
    return former, current


def check_without_service(ward, node, name="departed"):
    """The nearest that Consul allows: it refuses a check that gives the id of an unknown service."""
    check = {"CheckID": f"_nomad-check-{'0' * 40}", "Name": "alive", "ServiceName": name}
    request = {"Node": node, "SkipNodeUpdate": True, "Check": check | {"ServiceID": "unknown"}}
    assert ward.consul.api.request("PUT", "/v1/catalog/register", request).status == 500
    ward.consul.api.put("/v1/catalog/register", request | {"Check": check})
    assert statuses(ward.consul.api.get(f"/v1/health/checks/{name}")) == ["critical"]
