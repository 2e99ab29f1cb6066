"""Each series that bears one of Nomad's names is one that real Nomad gives, for the same jobs."""

import json
import subprocess
from contextlib import closing

import pytest

from tests.harness.jobs import SECOND, group, job, restart_policy, shell_task
from tests.harness.metrics import FRESH, scrape
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.programs import clean_environment, require_nomad
from tests.harness.waiting import eventually

TELEMETRY = {
    "prometheus_metrics": True,
    "publish_node_metrics": True,
    "publish_allocation_metrics": True,
    "use_node_name": True,
    "include_alloc_metadata_in_metrics": True,
    "allowed_metadata_keys_in_metrics": ["cost-center", "absent"],
}
RANDOM_LABELS = ("node_id", "alloc_id", "dispatch_id", "periodic_id")
# Of what changes by the moment, only the unit can be compared: the range that it must be in.
RANGES = {
    "nomad_client_host_cpu_total_ticks": (0, 100_000),
    "nomad_client_host_cpu_": (0, 100.001),
    "nomad_client_allocs_cpu_total_ticks": (0, 100_000),
    "nomad_client_allocs_memory_rss": (50_000, 50_000_000),
    "nomad_client_allocs_memory_swap": (0, 50_000_000),
    **dict.fromkeys(
        (f"nomad_client_allocs_cpu_{each}" for each in ("total_percent", "user", "system")), (0, 100)
    ),
}
DRIFTING = ("nomad_client_host_", "nomad_client_uptime", "nomad_client_unallocated_disk")


def run_jobs(api):
    def run(name, script="exec sleep 900", resources=None, group_fields=None, **fields):
        task = shell_task("main", script, Resources=resources or {"CPU": 30, "MemoryMB": 40})
        api.post("/v1/jobs", {"Job": job(group(task, **group_fields or {}), name=name, **fields)})

    once_more = {
        "RestartPolicy": restart_policy(Attempts=1),
        "ReschedulePolicy": {"Attempts": 1, "Interval": 86400 * SECOND, "Delay": 3600 * SECOND},
    }
    run("web", group_fields={"Count": 2}, Meta={"cost-center": "7", "other": "x"})
    run("large", resources={"CPU": 30, "MemoryMB": 900_000}, group_fields={"Count": 2})
    run("greedy", resources={"CPU": 900_000, "MemoryMB": 40})
    run("flaky", "[ -e local/ran ] && exec sleep 900; touch local/ran; exit 1")
    run("broken", "exit 1", group_fields=once_more, Type="batch")
    run("everywhere", "while sleep 0.05; do :; done", Type="system")
    run("done", "true", Type="sysbatch")
    run("asked", Type="batch", ParameterizedJob={})
    run("yearly", Type="batch", Periodic={"Enabled": True, "SpecType": "cron", "Spec": "0 0 1 7 *"})
    api.post("/v1/job/asked/dispatch", {})
    api.post("/v1/job/yearly/periodic/force")


def comparable(api):
    """By name and labels, without what is random in those."""
    found = {}
    for each in scrape(api).samples:
        labels = {key: "*" if key in RANDOM_LABELS else value for key, value in each.labels.items()}
        if "parent_id" in labels:
            labels["job"] = labels["job"].partition("-")[0]
        if each.name.startswith("nomad_"):
            found[each.name, tuple(sorted(labels.items()))] = each.value
    return found


def differences(ours, theirs):
    for key, value in ours.items():
        name, _ = key
        if key not in theirs:
            # Nomad's counters begin with their first increment.
            if not (name == "nomad_client_allocs_restart" and value == 0):
                yield f"{key} is not Nomad's"
        elif bounds := next((each for prefix, each in RANGES.items() if name.startswith(prefix)), None):
            if not all(bounds[0] <= each <= bounds[1] for each in (value, theirs[key])):
                yield f"{key}: {value} and {theirs[key]} are not both within {bounds}"
        elif theirs[key] != (pytest.approx(value, rel=0.2) if name.startswith(DRIFTING) else value):
            yield f"{key}: {value}, and Nomad has {theirs[key]}"


def nomad_cli(api, *flags):
    command = [require_nomad(), "operator", "metrics", *flags]
    return subprocess.check_output(command, env=clean_environment(NOMAD_ADDR=api.url), text=True)


def test_nomads_names_have_nomads_labels_and_values(tmp_path):
    block = "".join(f"{key} = {json.dumps(value)}\n" for key, value in TELEMETRY.items())
    with (
        private_network(),
        closing(Cluster(tmp_path)) as cluster,
        real_nomad(tmp_path / "nomad", edit_config=lambda text: f"{text}\ntelemetry {{\n{block}}}") as nomad,
    ):
        client = {"cpu_total_compute": 100_000, "memory_total_mb": 100_000}
        agent = cluster.add("peer", server={}, client=client, telemetry=TELEMETRY | FRESH).start()
        eventually(lambda: agent.api.get("/v1/nodes"))
        for api in (nomad.api, agent.api):
            run_jobs(api)

        def agree():
            ours = comparable(agent.api)
            assert not "\n".join(differences(ours, comparable(nomad.api)))
            assert len({name for name, _ in ours}) == 66
            busy = {name for (name, _), value in ours.items() if value}
            return busy >= {
                *("nomad_nomad_broker_total_waiting", "nomad_client_allocs_restart"),
                *("nomad_client_allocs_cpu_total_percent", "nomad_client_host_cpu_total_percent"),
                *("nomad_nomad_blocked_evals_cpu", "nomad_nomad_blocked_evals_job_memory"),
                *(f"nomad_nomad_job_summary_{each}" for each in ("queued", "running", "complete", "failed")),
            }

        eventually(agree, interval=0.3)

        ours, theirs = (api.get("/v1/metrics") for api in (agent.api, nomad.api))
        assert ours.keys() == theirs.keys()
        assert ours["Gauges"][0].keys() == theirs["Gauges"][0].keys()
        for kind in ("Counters", "Samples"):
            assert ours[kind][0].keys() == theirs[kind][0].keys() - {"Rate"}
        names = {each["Name"] for each in ours["Gauges"] if each["Name"].startswith("nomad.")}
        eventually(lambda: names <= {each["Name"] for each in nomad.api.get("/v1/metrics")["Gauges"]})
        listed = nomad_cli(agent.api, "-t", "{{range .Gauges}}{{.Name}}={{.Value}} {{end}}")
        assert "nomad.nomad.heartbeat.active=1" in listed.split()
        assert "muster_server_is_leader 1" in nomad_cli(agent.api, "-format", "prometheus").splitlines()
