"""Faults of Consul's catalog are found, named, and repaired or left to a person."""

from types import SimpleNamespace

import pytest

from tests.compat.doctor import consul_faults as faults
from tests.compat.doctor import consul_hosts as hosts
from tests.compat.doctor.consul_hosts import alloc_id, catalog, catalog_checks, place, statuses, wait
from tests.compat.doctor.ward_tools import (
    consul_entries,
    doctor_tokens,
    examine,
    open_is_slow,
    outcome,
    pids,
    together,
)
from tests.harness.patient import WATCHFUL_SERVER
from tests.harness.waiting import consistently


def plant_c1_to_c7(ward, server):
    live, bereft, dead, *tokenless = hosts.start_hosts(ward, server, *range(11, 15 if ward.acl else 14))
    hosts.give_agent_token(ward, live)
    planted = SimpleNamespace(live=live, bereft=bereft, dead=dead)

    def on_live_host():
        planted.stale, planted.current = faults.stale_agent_entry(ward, server, live)
        planted.rewritten, planted.silent, planted.healthy = together(
            lambda: faults.rewritten_zombie(ward, server, live),
            lambda: faults.silent_check(ward, server, live),
            lambda: hosts.serve(ward, server, live, "healthy"),
        )

    _, (planted.lost, planted.purged), planted.stranded, by_token = together(
        on_live_host,
        lambda: faults.zombies_on_agent(ward, server, bereft),
        lambda: faults.dead_node(ward, server, dead),
        lambda: [faults.token_faults(ward, server, host) for host in tokenless],
    )
    if ward.acl:
        [(planted.orphan, planted.frozen, planted.trimmed, planted.unlisted)] = by_token
    return planted


def about(report, entry, kind):
    return report.one(ServiceID=entry["ServiceID"], Kind=kind, Provider="consul")


def assert_named(ward, report, planted):
    zombies = [(planted.lost, False), (planted.purged, True), (planted.rewritten, True)]
    for entry, takes_traffic in zombies + ([(planted.orphan, True)] if ward.acl else []):
        finding = about(report, entry, "zombie")
        assert (finding["ServiceName"], finding["AllocID"]) == (entry["ServiceName"], alloc_id(entry))
        assert finding["TakesTraffic"] is takes_traffic
    assert "404 Not Found" in about(report, planted.silent, "silent-check")["Evidence"]
    assert report.one(Kind="dead-node")["Node"] == planted.dead.consul.name
    about(report, planted.stale, "stale-agent")
    if ward.acl:
        about(report, planted.frozen, "frozen-check")
        about(report, planted.trimmed, "orphan-check")
        about(report, planted.unlisted, "missing")
        assert "token" in about(report, planted.orphan, "zombie")["Cure"]

    assert all(each["Evidence"] and each["Cause"] and each["Repair"] for each in report.findings)
    for entry in (planted.healthy, planted.current, *consul_entries(ward, "nomad")):
        assert report.about(ServiceID=entry["ServiceID"]) == []
    assert (report.code, report.blind) == (2, [])


def assert_outcomes(ward, report, planted):
    expected = [
        (planted.lost, "zombie", "repaired"),
        (planted.purged, "zombie", "repaired"),
        (planted.rewritten, "zombie", "contained"),
        (planted.silent, "silent-check", "needs-person"),
        (planted.stale, "stale-agent", "repaired"),
    ]
    if ward.acl:
        expected += [
            (planted.orphan, "zombie", "repaired"),
            (planted.frozen, "frozen-check", "repaired"),
            (planted.trimmed, "orphan-check", "repaired"),
            (planted.unlisted, "missing", "repaired"),
        ]
    assert [outcome(about(report, entry, kind)) for entry, kind, _ in expected] == [e[2] for e in expected]
    assert outcome(report.one(Kind="dead-node")) == "repaired"
    assert report.code == 2  # Only a restart of the client cures C2.


def assert_repaired(ward, planted):
    for name in ("lost", "purged", "stranded", "orphan"):
        assert consul_entries(ward, name) == []
    assert not {planted.lost["ServiceID"], planted.purged["ServiceID"]} & planted.bereft.services().keys()
    assert consul_entries(ward, "rewritten")
    assert hosts.in_rotation(ward, "rewritten") == []
    assert ward.consul.api.get(f"/v1/health/node/{planted.dead.consul.name}") == []
    assert list(map(place, hosts.client_entries(ward, planted.live))) == [place(planted.current)]
    if ward.acl:
        assert statuses(catalog_checks(ward, planted.frozen)) == ["passing"]
        assert catalog_checks(ward, planted.trimmed) == []
        assert hosts.in_rotation(ward, "trimmed")
        assert hosts.in_rotation(ward, "unlisted")
    return True


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("waits", "holds_for"),
    [
        pytest.param(["-settle=1s", "-verify=40s"], 0, id="brief"),
        # Anti-entropy comes within two minutes, and undoes a repair that was made in the wrong place.
        pytest.param([], 130, id="defaults", marks=pytest.mark.slow),
    ],
)
def test_c1_to_c7_are_named_and_repaired(ward, waits, holds_for):
    server = hosts.start_servers(ward, server=WATCHFUL_SERVER)
    planted = plant_c1_to_c7(ward, server)
    tokens = doctor_tokens(ward, server)
    live_jobs = ["healthy", "silent", *(["frozen", "trimmed", "unlisted"] if ward.acl else [])]
    processes = [pids(ward, name) for name in live_jobs]
    before = catalog(ward)

    audit = examine(ward, server, "-settle=1s", **tokens)
    assert_named(ward, audit, planted)
    assert {each["Outcome"] for each in audit.findings} == {""}
    assert catalog(ward) == before

    assert_outcomes(ward, examine(ward, server, "-fix", "-yes", *waits, **tokens), planted)
    wait(lambda: assert_repaired(ward, planted))
    consistently(lambda: assert_repaired(ward, planted), holds_for, interval=1)
    assert all(processes)
    assert [pids(ward, name) for name in live_jobs] == processes
    after = catalog(ward)
    for entry in (planted.healthy, planted.silent, planted.current, *consul_entries(ward, "nomad")):
        assert after[place(entry)] == before[place(entry)]


@open_is_slow
def test_an_entry_that_its_client_does_not_put_back_needs_a_person(ward):
    server = hosts.start_servers(ward)
    host = hosts.start_host(ward, server, 11)
    entry = hosts.serve(ward, server, host, "web")
    tokens, processes = doctor_tokens(ward, server), pids(ward, "web")

    with host.nomad.frozen():
        faults.missing_entry(ward, host, entry)
        report = examine(ward, server, "-settle=1s", "-fix", "-yes", **tokens)

    finding = about(report, entry, "missing")
    assert (finding["JobID"], finding["AllocID"], finding["TakesTraffic"]) == ("web", alloc_id(entry), False)
    assert (outcome(finding), report.code, len(report.findings)) == ("needs-person", 2, 1)
    # Thawed, the client puts it back at its next sync, which the default patience waits for.
    assert examine(ward, server, **tokens).code == 0
    assert consul_entries(ward, "web")
    assert pids(ward, "web") == processes


@open_is_slow
def test_what_is_left_under_a_former_name_or_address_goes_and_the_current_entry_stays(ward):
    server = hosts.start_servers(ward)
    host = hosts.start_host(ward, server, 11)
    former, current = faults.renamed_agent(ward, server, host)
    # The agent at the first address is not that node's: told to deregister, it would drop the live entry.
    copies = [
        faults.copy_under(ward, hosts.serve(ward, server, host, name), name, address)
        for name, address in [("old-name", host.consul.address), ("old-address", "127.0.0.99")]
    ]
    faults.check_without_service(ward, "old-address")
    live = {key: index for key, index in catalog(ward).items() if key[0] == current["Node"]}

    report = examine(ward, server, "-settle=1s", "-fix", "-yes", "-verify=2s", **doctor_tokens(ward, server))

    after = catalog(ward)
    assert after.items() >= live.items()
    assert report.about(Kind="missing") == []
    for copy in copies:
        assert outcome(about(report, copy, "zombie")) == "repaired"
        assert place(copy) not in after
    dead_node = report.one(Kind="dead-node", Node=former["Node"])
    assert outcome(dead_node) == ("needs-person" if place(former) in after else "repaired")
    # A check of no service is the node's, and the example policy may not write nodes.
    check = report.one(Kind="orphan-check", ServiceName="departed")
    remains = bool(ward.consul.api.get("/v1/health/checks/departed"))
    assert remains == ward.acl
    assert outcome(check) in (("needs-person", "failed") if remains else ("repaired",))
