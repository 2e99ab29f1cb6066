"""Where scaling to the current count is harmful or refused, only a restart will do, and only if allowed."""

import pytest

from tests.compat.doctor import nomad_traps as traps
from tests.compat.doctor.ward_tools import (
    allocations,
    doctor_tokens,
    examine,
    open_is_slow,
    outcome,
    pids,
    together,
)
from tests.harness.programs import OLD_NOMAD_VERSION, ROOT
from tests.harness.waiting import eventually

FIX = ("-settle=1s", "-fix", "-yes", "-verify=3s")
TRAPS = (
    traps.after_failed_deployment,
    traps.beside_a_canary,
    traps.during_first_deployment,
    traps.in_system_job,
    traps.in_half_done_batch_job,
)


def rollout(server, job_id):
    placed = sorted((each["ID"], each["DesiredStatus"]) for each in allocations(server, job_id))
    return server.api.get(f"/v1/job/{job_id}")["Version"], placed


def token_that_may_restart(ward, server):
    if not ward.acl:
        return {}
    rules = (ROOT / "examples/doctor/nomad-policy.hcl").read_text()
    assert '# "alloc-lifecycle"' in rules
    return {
        "NOMAD_TOKEN": ward.nomad_token(server, rules.replace('# "alloc-lifecycle"', '"alloc-lifecycle"'))
    }


@open_is_slow
def test_no_scaling_where_it_is_unsafe_and_a_restart_only_if_allowed(ward):
    server = ward.start_nomad_server("127.0.0.10")
    client = ward.start_nomad_client(server, "127.0.0.11")
    planted = together(
        *(lambda trap=trap: trap(ward, server) for trap in TRAPS),
        lambda: traps.on_node_that_no_longer_qualifies(ward, server, client),
        lambda: traps.beside_a_sick_allocation(ward, server, client),
    )
    faults = {fault.entry["JobID"]: fault for fault in planted}
    before = {name: rollout(server, name) for name in faults}
    tokens = doctor_tokens(ward, server)

    report = examine(ward, server, *FIX, **tokens)
    assert (report.code, len(report.findings), report.blind) == (2, len(faults), [])
    if ward.version != OLD_NOMAD_VERSION:  # It can scale a system job.
        system = faults.pop("system")
        assert outcome(report.one(Kind="missing", JobID="system")) == "repaired"
        assert system.is_listed(server)
        assert pids(ward, "system") == system.pids
    for name, fault in faults.items():
        assert rollout(server, name) == before[name], name
        fault.assert_signature(ward, server)
        finding = report.one(Kind="missing", ServiceID=fault.entry["ID"])
        assert outcome(finding) == "needs-person", name
        assert "-allow-restart" in finding["Repair"] + finding["Outcome"]

    if ward.acl:  # The example policy, as it stands, allows no restart.
        report = examine(ward, server, *FIX, "-allow-restart", "-job=failed", **tokens)
        assert (report.code, [outcome(each) for each in report.findings]) == (2, ["failed"])
        faults["failed"].assert_signature(ward, server)

    report = examine(ward, server, *FIX, "-allow-restart", **token_that_may_restart(ward, server))
    assert (report.code, [outcome(each) for each in report.findings]) == (0, ["repaired"] * len(faults))
    for name, fault in faults.items():
        assert fault.is_listed(server), name
        assert rollout(server, name) == before[name], name
        eventually(lambda name=name, fault=fault: len(pids(ward, name)) == len(fault.pids))
        (new,) = set(pids(ward, name)) - set(fault.pids)
        assert pids(ward, name, NOMAD_ALLOC_ID=fault.entry["AllocID"]) == [new]


@pytest.mark.parametrize("acl", [False], ids=["open"])
def test_the_traps_are_real(ward):
    """What Nomad does when it is scaled regardless."""
    server = ward.start_nomad_server("127.0.0.10")
    ward.start_nomad_client(server, "127.0.0.11")
    together(*(lambda trap=trap: trap(ward, server) for trap in TRAPS))
    names = ("failed", "batch", "canary", "deploying", "system")
    statuses = [traps.scale_to_current_count(server, name).status for name in names]
    assert statuses == [200, 200, 400, 400, 400 if ward.version == OLD_NOMAD_VERSION else 200]
    eventually(lambda: len(pids(ward, "failed")) == 1)
    eventually(lambda: [each["ClientStatus"] for each in allocations(server, "batch")].count("complete") == 2)
