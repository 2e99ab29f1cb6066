"""-watch, and the examples that run it. With -interval=1h, only a blocking query can wake it in time."""

import json
import re
import subprocess
from datetime import datetime

import pytest

from tests.compat.doctor import consul_hosts as hosts
from tests.compat.doctor.consul_hosts import wait
from tests.compat.doctor.nomad_faults import delete_live_entry, start
from tests.compat.doctor.ward_tools import (
    allocations,
    consul_entries,
    doctor_tokens,
    nomad_entries,
    outcome,
    pids,
    web_job,
)
from tests.compat.doctor.watching import read_metrics, watching
from tests.harness.api import Api
from tests.harness.network import private_network
from tests.harness.programs import MUSTER, NOMAD_VERSION, OLD_NOMAD_VERSION, ROOT, require, require_nomad
from tests.harness.waiting import consistently

EXAMPLES = ROOT / "examples" / "doctor"
QUICK = ("-interval=1h", "-settle=1s")


def settled(reports):
    """Waits until the wake-up that follows the first survey has passed."""
    first = datetime.fromisoformat(wait(reports)[0]["Time"]).timestamp()  # Rounded down to a second.
    wait(lambda: read_metrics()["last_survey_timestamp_seconds",] > first + 1)


@pytest.mark.parametrize(("version", "acl"), [(NOMAD_VERSION, True)])
def test_it_wakes_reports_and_outlives_the_server(ward):
    server = ward.start_nomad_server("127.0.0.10")
    ward.start_nomad_client(server, "127.0.0.11")
    entry = start(ward, server, web_job("web"))

    with watching(ward, server, *QUICK, **doctor_tokens(ward, server)) as reports:
        settled(reports)
        assert [(each["Findings"], each["Blind"]) for each in reports()] == [([], [])]
        fault = delete_live_entry(ward, server, entry)
        [finding] = wait(lambda: reports()[-1]["Findings"])
        assert (finding["Kind"], finding["ServiceID"], finding["Outcome"]) == ("missing", entry["ID"], "")
        assert read_metrics()["findings", "missing", "nomad"] == 1
        assert not fault.is_listed(server)

        server.kill()
        wait(lambda: read_metrics()["blind",] and reports()[-1]["Blind"])
        server.start()
        wait(lambda: server.api.delete("/v1/job/web"))
        wait(lambda: (reports()[-1]["Findings"], reports()[-1]["Blind"]) == ([], []))
        assert read_metrics()["findings", "missing", "nomad"] == 0


@pytest.mark.parametrize(("version", "acl"), [(OLD_NOMAD_VERSION, False)])
def test_it_repairs_up_to_its_cap_also_across_a_restart(ward):
    server = hosts.start_servers(ward)
    ward.start_nomad_client(server, "127.0.0.11")
    entry = start(ward, server, web_job("web"))
    flags = (*QUICK, "-fix", "-verify=1s", "-journal=journal.jsonl")

    with watching(ward, server, *flags, "-max-repairs=3") as reports:
        settled(reports)
        fault = delete_live_entry(ward, server, entry)
        wait(lambda: read_metrics()["repairs_total", "repaired"] == 1)
        assert fault.is_listed(server)
        assert pids(ward, "web") == fault.pids

        for number in range(3):
            hosts.register_unknown(ward.consul, "ghost", 1 + number)
        wait(lambda: read_metrics()["repairs_total", "repaired"] == 3)
        wait(lambda: [outcome(each) for each in reports()[-1]["Findings"]] == ["refused"])
        assert len(consul_entries(ward, "ghost")) == 1
        assert (read_metrics()["repairs_left",], read_metrics()["zombies_taking_traffic",]) == (0, 1)

    with watching(ward, server, *flags, "-max-repairs=2") as reports:
        wait(lambda: reports() and [outcome(each) for each in reports()[-1]["Findings"]] == ["refused"])
        consistently(lambda: len(consul_entries(ward, "ghost")) == 1, 1)


@pytest.mark.parametrize(("version", "acl"), [(NOMAD_VERSION, True)])
def test_the_example_jobs_run(ward):
    server = hosts.start_servers(ward)
    host = hosts.start_host(ward, server, 11, client_addr="127.0.0.1")
    tokens = doctor_tokens(ward, server)
    ghost = hosts.register_unknown(host.consul, "ghost", 1)
    wait(lambda: consul_entries(ward, "ghost"))

    def run_example(name, job_id, flags):
        items = {"nomad_token": tokens["NOMAD_TOKEN"], "consul_token": tokens["CONSUL_HTTP_TOKEN"]}
        server.api.put(f"/v1/var/nomad/jobs/{job_id}", {"Items": items})
        variables = [f"-var=muster={MUSTER}", f"-var=nomad_address={server.api.url}", f"-var=flags={flags}"]
        command = [require_nomad(), "job", "run", "-detach", *variables, EXAMPLES / name]
        subprocess.run(command, env=ward.doctor_environment(server), check=True)

    run_example("local.nomad.hcl", "muster-doctor-local", '["-fix","-yes","-settle=1s","-verify=1s"]')
    wait(
        lambda: [each["ClientStatus"] for each in allocations(server, "muster-doctor-local")] == ["complete"]
    )
    assert ghost not in host.services()

    run_example("watch.nomad.hcl", "muster-doctor", '["-fix"]')
    [entry] = wait(lambda: nomad_entries(server, "muster-doctor"))
    wait(lambda: read_metrics(entry["Port"])["last_survey_timestamp_seconds",])
    wait(lambda: read_metrics(entry["Port"])["repairs_left",])
    metrics = read_metrics(entry["Port"])
    assert (metrics["blind",], metrics["repairs_left",]) == (0, 25)
    alerted = set(re.findall(r"muster_doctor_(\w+)", (EXAMPLES / "alerts.yml").read_text()))
    assert alerted
    assert alerted <= {name for name, *_ in metrics}


def test_prometheus_loads_the_alert_rules(tmp_path):
    (tmp_path / "prometheus.yml").write_text(json.dumps({"rule_files": [str(EXAMPLES / "alerts.yml")]}))
    command = [require("prometheus"), "--web.listen-address=127.0.0.1:9090"]
    with private_network(), subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            [group] = wait(lambda: Api(9090).get("/api/v1/rules")["data"]["groups"])
        finally:
            prometheus.kill()
    assert len(group["rules"]) == (EXAMPLES / "alerts.yml").read_text().count("- alert:")
