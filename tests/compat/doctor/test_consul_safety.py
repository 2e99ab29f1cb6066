"""The doctor removes nothing from Consul that lives, that is not Nomad's, or that it cannot see well."""

import subprocess
from functools import partial

import pytest

from tests.compat.doctor import consul_faults as faults
from tests.compat.doctor import consul_hosts as hosts
from tests.compat.doctor import consul_leaders as leaders
from tests.compat.doctor.consul_hosts import catalog, place, serve, wait
from tests.compat.doctor.ward_tools import (
    consul_entries,
    doctor_tokens,
    examine,
    job,
    outcome,
    pids,
    run,
    service,
    tcp_check,
    together,
    web_job,
)
from tests.harness.patient import WATCHFUL_SERVER
from tests.harness.programs import MUSTER, NOMAD_VERSION, OLD_NOMAD_VERSION

FIX = ("-settle=1s", "-fix", "-yes", "-verify=1s")
on_both_versions = pytest.mark.parametrize(
    ("version", "acl"), [(NOMAD_VERSION, True), (OLD_NOMAD_VERSION, False)]
)

_SERVICES = 'service_prefix "" { policy = "write" }\n'
_NODES = 'node_prefix "" { policy = "read" }\n'
_AGENTS = 'agent_prefix "" { policy = "read" }\n'
_WEAK_RULES = {
    "only service:read": 'service_prefix "" { policy = "read" }',
    "only service:write": _SERVICES,
    "only node:read": _NODES,
    "one service hidden": _SERVICES + _NODES + _AGENTS + 'service "hidden" { policy = "deny" }',
    "one node hidden": _SERVICES + _NODES + _AGENTS + 'node "consul-11" { policy = "deny" }',
}


def assert_only_unverified(report, entries):
    for entry in entries:
        assert {each["Kind"] for each in report.about(ServiceID=entry["ServiceID"])} <= {"unverified"}


@pytest.mark.parametrize(("version", "acl"), [(NOMAD_VERSION, True)])
def test_weak_token_is_blind_and_changes_nothing(ward):
    server = hosts.start_servers(ward)
    host = hosts.start_host(ward, server, 11)
    together(*(partial(serve, ward, server, host, name) for name in ("visible", "hidden")))
    secrets = {name: ward.consul_token(rules)["SecretID"] for name, rules in _WEAK_RULES.items()}
    secrets |= {"unknown": "11111111-1111-4111-8111-111111111111", "none": ""}

    def state():
        return catalog(ward), host.services().keys(), server.api.get("/v1/job/hidden")["JobModifyIndex"]

    before = state()
    for name, secret in secrets.items():
        report = examine(ward, server, *FIX, "-force", CONSUL_HTTP_TOKEN=secret)
        assert state() == before, name
        assert {each["Kind"] for each in report.findings} <= {"unverified"}, name
        assert report.blind, name
        assert report.code == 1, name
        assert not secret or secret not in f"{report}", name
    assert examine(ward, server, *FIX, **doctor_tokens(ward, server)).code == 0


def run_live_services(ward, server, host, prefix):
    """One that passes its check, and three that no check speaks for."""
    names = [f"{prefix}-{kind}" for kind in ("checked", "unchecked", "sick", "portless")]
    portless = [service(names[3], "consul", PortLabel="")]
    together(
        lambda: serve(ward, server, host, names[0]),
        lambda: serve(ward, server, host, names[1], checks=[]),
        lambda: run(server, web_job(names[2], "consul", on=host.nomad, checks=[hosts.file_check()])),
        lambda: run(server, job(names[3], services=portless, on=host.nomad)),
    )
    return [hosts.listed(ward, name) for name in names]


@on_both_versions
def test_another_nomad_on_the_same_consul_loses_nothing(ward):
    # Two clients on one agent remove each other's entries. So ours dies first, and stays "ready".
    ours = hosts.start_servers(ward)
    shared, theirs = together(
        lambda: hosts.start_host(ward, ours, 11), lambda: hosts.start_nomad_server(ward, "127.0.0.20")
    )
    shared.nomad.kill()
    apart, sharing = together(
        lambda: hosts.start_host(ward, theirs, 21), lambda: hosts.start_host(ward, theirs, 22, shared.consul)
    )
    on_own_agent, on_shared_agent = together(
        lambda: run_live_services(ward, theirs, apart, "apart"),
        lambda: run_live_services(ward, theirs, sharing, "sharing"),
    )
    servers = wait(lambda: len(found := consul_entries(ward, "nomad")) == 6 and found)
    agents = servers + hosts.client_entries(ward, apart) + hosts.client_entries(ward, sharing)
    live = on_own_agent + on_shared_agent + agents
    assert hosts.node_status(ours, shared) == "ready"

    report = examine(ward, ours, *FIX, "-force", **doctor_tokens(ward, ours))

    after = catalog(ward)
    assert [each["ServiceName"] for each in live if after.get(place(each)) != each["CreateIndex"]] == []
    assert_only_unverified(report, live)


def register_strangers(ward, host):
    """Entries that look dead, and that Nomad did not write. Returns their ids."""
    ids = {"by-hand": "by-hand", "_nomad-task-by-hand": "lookalike", "nomad-client": "nomad-client"}
    for service_id, name in ids.items():
        check = {"TCP": "127.0.0.1:1", "Interval": "1s"}
        entry = {"ID": service_id, "Name": name, "Address": "127.0.0.1", "Port": 1, "Check": check}
        host.consul.api.put("/v1/agent/service/register", entry)
    wait(lambda: catalog(ward).keys() >= {(host.consul.name, each) for each in ids})
    return list(ids)


@on_both_versions
def test_strangers_and_live_workloads_stay_even_on_dead_nodes(ward):
    server = hosts.start_servers(ward, server=WATCHFUL_SERVER)
    dead, agentless, clientless = hosts.start_hosts(ward, server, 11, 12, 13)
    strangers = register_strangers(ward, dead) + register_strangers(ward, clientless)
    external = {"Node": "external", "Address": "127.0.0.99", "Service": {"Service": "database", "Port": 1}}
    ward.consul.api.put("/v1/catalog/register", external)
    running, lost = together(
        lambda: serve(ward, server, agentless, "running"), lambda: serve(ward, server, clientless, "lost")
    )
    together(
        lambda: faults.dead_node(ward, server, dead),
        lambda: hosts.lose_consul(ward, agentless),
        lambda: hosts.lose_nomad(ward, server, clientless, tasks_too=False),
    )
    assert pids(ward, "running")
    assert pids(ward, "lost")
    ids = {*strangers, "database", running["ServiceID"], lost["ServiceID"]}
    kept = {key: index for key, index in catalog(ward).items() if key[1] in ids}
    assert len(kept) == 9

    report = examine(ward, server, *FIX, "-force", **doctor_tokens(ward, server))

    assert catalog(ward).items() >= kept.items()
    assert [each for each in report.findings if each["ServiceID"] in (*strangers, "database")] == []
    assert report.one(ServiceID=lost["ServiceID"])["Kind"] == "unverified"
    assert_only_unverified(report, [running])
    assert outcome(report.one(Kind="dead-node", Node=agentless.consul.name)) == "needs-person"
    assert outcome(report.one(Kind="dead-node", Node=dead.consul.name)) == "repaired"
    assert consul_entries(ward, "stranded") == []


@pytest.mark.parametrize(("version", "acl"), [(NOMAD_VERSION, False)])
def test_more_than_25_removals_need_force(ward):
    server = hosts.start_servers(ward, server=WATCHFUL_SERVER)
    first, second = hosts.start_hosts(ward, server, 11, 12)
    together(
        lambda: faults.many_zombies(ward, server, first, 25, "allowed"),
        lambda: faults.many_zombies(ward, server, second, 26, "too-many"),
    )
    before = catalog(ward)

    def outcomes(name, *flags):
        report = examine(ward, server, *FIX, f"-service={name}", *flags)
        return report.code, [outcome(each) for each in report.findings]

    assert outcomes("too-many") == (2, ["refused"] * 26)
    assert ward.doctor(server, "-settle=1s", "-fix", "-service=allowed", input="no\n").returncode == 2
    assert catalog(ward) == before
    assert outcomes("allowed") == (0, ["repaired"] * 25)
    assert outcomes("too-many", "-force") == (0, ["repaired"] * 26)
    assert consul_entries(ward, "allowed") + consul_entries(ward, "too-many") == []


@pytest.mark.parametrize(("version", "acl"), [(NOMAD_VERSION, False)])
@pytest.mark.parametrize("leaderless", ["consul", "nomad"])
def test_nothing_is_repaired_without_a_leader(ward, leaderless):
    server = hosts.start_servers(ward, server=WATCHFUL_SERVER)
    host = hosts.start_host(ward, server, 11)
    first, start_second = {
        "consul": (ward.consul, partial(leaders.second_consul_server, ward)),
        "nomad": (server, partial(leaders.second_nomad_server, ward, server)),
    }[leaderless]
    [zombie] = faults.many_zombies(ward, server, host, 1)

    # This one made its plan under a leader, and is told to go on when there is none.
    log = ward.folder / "doctor.log"
    with log.open("w") as output:
        asking = subprocess.Popen(
            [MUSTER, "doctor", "-settle=1s", "-fix", "-verify=1s"],
            env=ward.doctor_environment(server),
            cwd=ward.folder,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        )
    wait(lambda: '"yes"' in log.read_text())
    # Only now, since two servers lose their leader whenever the machine stalls for half a second.
    with leaders.no_leader(first, start_second("127.0.0.20")):
        _, report = together(
            lambda: asking.communicate(b"yes\n", timeout=120), lambda: examine(ward, server, *FIX, "-force")
        )
        assert zombie["ServiceID"] in host.services(), log.read_text()
    assert asking.returncode in (1, 2), log.read_text()
    assert report.code in (1, 2)
    assert any("leader" in line for line in report.blind)
    assert "repaired" not in map(outcome, report.findings)

    wait(lambda: examine(ward, server, *FIX).code == 0)
    assert zombie["ServiceID"] not in host.services()


@pytest.mark.parametrize(("version", "acl"), [(NOMAD_VERSION, False)])
def test_a_machine_that_moved_to_another_nomad_and_a_closed_port_with_a_passing_check(ward):
    ours = hosts.start_servers(ward, server=WATCHFUL_SERVER)
    moved, cut_off, theirs = together(
        lambda: hosts.start_host(ward, ours, 11),
        lambda: hosts.start_host(ward, ours, 12),
        lambda: ward.start_nomad_server("127.0.0.20"),
    )
    ports = {"Networks": [{"DynamicPorts": [{"Label": "http"}, {"Label": "udp"}]}]}
    over_udp = [service("dns", "consul", PortLabel="udp", Checks=[tcp_check(PortLabel="http")])]
    run(ours, job("dns", services=over_udp, on=cut_off.nomad, group=ports))
    wait(lambda: hosts.in_rotation(ward, "dns"))
    together(*(partial(hosts.lose_nomad, ward, ours, each, tasks_too=False) for each in (moved, cut_off)))
    ward.start_nomad_client(theirs, moved.nomad.address, moved.consul, name="nomad-moved")
    run(theirs, job("portless", services=[service("portless", "consul", PortLabel="")]))
    hosts.listed(ward, "portless")

    report = examine(ward, ours, *FIX)

    assert [(each["ServiceName"], each["Kind"]) for each in report.findings] == [
        ("dns", "unverified"),
        ("portless", "unverified"),
    ]
    assert hosts.in_rotation(ward, "dns")
    assert hosts.in_rotation(ward, "portless")


@pytest.mark.slow
@pytest.mark.timeout(500)
@pytest.mark.parametrize(("version", "acl"), [(NOMAD_VERSION, True)])
def test_when_nomad_cannot_register_only_one_frozen_entry_is_tried(ward):
    server = hosts.start_servers(ward)
    host = hosts.start_host(ward, server, 11)
    run(server, web_job("frozen", "consul", on=host.nomad, checks=[hosts.file_check()], group={"Count": 2}))
    entries = wait(lambda: len(found := consul_entries(ward, "frozen")) == 2 and found)
    wait(lambda: len(ward.consul.api.get("/v1/health/checks/frozen")) == 2)
    faults.delete_token(ward, host)
    for entry in entries:
        (host.nomad.data / "alloc" / hosts.alloc_id(entry) / "web/local/ready").touch()
        wait(lambda entry=entry: hosts.statuses(host.checks(entry["ServiceID"])) == ["passing"])

    assert [outcome(each) for each in examine(ward, server, *FIX).findings] == ["failed", "refused"]
    assert sum(each["ServiceID"] in host.services() for each in entries) == 1
    assert [each["Kind"] for each in examine(ward, server, "-settle=1s").findings] == ["frozen-check"] * 2
