"""Agents that the doctor cannot reach, and the way back from a repair."""

import json
import subprocess

import pytest

from tests.compat.doctor import consul_faults as faults
from tests.compat.doctor import consul_hosts as hosts
from tests.compat.doctor.consul_hosts import catalog, place, wait
from tests.compat.doctor.ward_tools import consul_entries, doctor_tokens, examine, outcome, together
from tests.harness.patient import WATCHFUL_SERVER
from tests.harness.programs import NOMAD_VERSION, OLD_NOMAD_VERSION, require

pytestmark = pytest.mark.parametrize(("version", "acl"), [(NOMAD_VERSION, True), (OLD_NOMAD_VERSION, False)])
FIX = ("-settle=1s", "-fix", "-yes", "-verify=1s")
_KEPT_BY_UNDO = ("Node", "ServiceID", "ServiceAddress", "ServicePort", "ServiceTags", "ServiceMeta")


def test_agent_on_loopback_is_repaired_by_its_script_or_locally(ward):
    require("curl")
    server = hosts.start_servers(ward, server=WATCHFUL_SERVER)
    shy, other = together(
        lambda: hosts.start_host(ward, server, 11, client_addr="127.0.0.1"),
        lambda: hosts.start_host(ward, server, 12),
    )
    (lost, purged), [elsewhere] = together(
        lambda: faults.zombies_on_agent(ward, server, shy),
        lambda: faults.many_zombies(ward, server, other, 1),
    )
    tokens = doctor_tokens(ward, server)
    scripts = ward.folder / "scripts"
    scripts.mkdir()

    report = examine(ward, server, *FIX, "-service=lost", "-scripts", scripts, **tokens)
    assert outcome(report.one(ServiceID=lost["ServiceID"], Kind="zombie")) == "needs-person"
    assert report.code == 2
    assert lost["ServiceID"] in shy.services()
    [script] = scripts.iterdir()
    assert script.name == f"muster-doctor-{shy.consul.name}.sh"
    assert not any(secret in script.read_text() for secret in tokens.values())

    def run_script(**environment):
        return subprocess.run(["sh", script], env=ward.environment | environment, timeout=60).returncode

    if ward.acl:
        assert run_script() != 0
        assert lost["ServiceID"] in shy.services()
    assert run_script(**tokens) == 0
    wait(lambda: not consul_entries(ward, "lost"))
    assert lost["ServiceID"] not in shy.services()
    assert purged["ServiceID"] in shy.services()

    report = examine(ward, server, *FIX, "-local", CONSUL_HTTP_ADDR=shy.consul.api.url, **tokens)
    assert outcome(report.one(ServiceID=purged["ServiceID"], Kind="zombie")) == "repaired"
    assert report.about(ServiceID=elsewhere["ServiceID"]) == []
    assert report.code == 0
    assert purged["ServiceID"] not in shy.services()
    assert consul_entries(ward, "purged") == []
    assert place(elsewhere) in catalog(ward)


def test_undo_restores_what_the_journal_holds(ward):
    server = hosts.start_servers(ward, server=WATCHFUL_SERVER)
    host = hosts.start_host(ward, server, 11)
    on_agent = faults.zombies_on_agent(ward, server, host)
    removed = [*on_agent, faults.copy_under(ward, on_agent[1], "old-address", "127.0.0.99")]
    tokens = doctor_tokens(ward, server)

    def entries():
        found = consul_entries(ward, "lost") + consul_entries(ward, "purged")
        return {place(each): [each[key] for key in _KEPT_BY_UNDO] for each in found}

    before = entries()
    assert before.keys() == set(map(place, removed))
    assert examine(ward, server, *FIX, **tokens).code == 0
    assert entries() == {}

    [journal] = ward.folder.glob("muster-doctor-journal-*.jsonl")
    text = journal.read_text()
    assert all(json.loads(line) for line in text.splitlines())
    assert all(each["ServiceID"] in text for each in removed)
    assert not any(secret in text for secret in tokens.values())

    done = ward.doctor(server, "-undo", journal, "-yes", **tokens)
    assert done.returncode == 0, done.stdout + done.stderr
    wait(lambda: entries() == before)
    # Anti-entropy would remove again what was put back into the catalog alone.
    assert {each["ServiceID"] for each in on_agent} <= host.services().keys()
    # It was failing, and would take traffic if it came back without its check.
    assert hosts.in_rotation(ward, "lost") == []
