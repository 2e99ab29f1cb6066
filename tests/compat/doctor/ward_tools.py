"""Jobs for a ward, views of what really runs there, and the doctor's report."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import psutil
import pytest

from tests.harness import jobs
from tests.harness.programs import ROOT, require
from tests.harness.waiting import eventually

_POLICIES = ROOT / "examples" / "doctor"
_OLD_CONSUL_WILL_DO = {"LTarget": "${attr.consul.version}", "Operand": "semver", "RTarget": ">= 1.7.0"}

_HOUR = 3600 * jobs.SECOND
# For a group. Each version ignores the other's spelling.
WAITS_FOR_ITS_CLIENT = {"MaxClientDisconnect": _HOUR, "Disconnect": {"LostAfter": _HOUR}}

# To save time, the run without ACLs, which tests less, is left to the slow tests.
open_is_slow = pytest.mark.parametrize(
    "acl", [pytest.param(True, id="acl"), pytest.param(False, id="open", marks=pytest.mark.slow)]
)


def httpd(name="web", port="http", **fields):
    """Serves the task's folder, so `/local/FILE` answers 200 while that file exists."""
    return jobs.task(name, require("busybox"), "httpd", "-f", "-p", f"${{NOMAD_PORT_{port}}}", **fields)


def tcp_check(**fields):
    return {"Name": "alive", "Type": "tcp", "Interval": jobs.SECOND, "Timeout": 10 * jobs.SECOND, **fields}


def service(name, provider="nomad", **fields):
    return {"Name": name, "Provider": provider, "PortLabel": "http", **fields}


def job(name, *tasks, services=(), on=None, group=None, **fields):
    """One group, "app", with these tasks (or one httpd) and group services, pinned to the client `on`.

    `group` and `fields` add to the group and the job. It makes no deployment unless `group` has an Update.
    """
    defaults = {"Services": list(services), "Update": {"MaxParallel": 0}}
    if fields.get("Type") == "batch":
        del defaults["Update"]
    app = jobs.group(*(tasks or [httpd()]), **defaults | (group or {}))
    for owner in (app, *app["Tasks"]):
        if any(each["Provider"] == "consul" for each in owner.get("Services", ())):
            owner["Constraints"] = [_OLD_CONSUL_WILL_DO]  # Nomad 1.9 would otherwise ask for Consul 1.8.
    pin = [{"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": on.name}] if on else []
    return jobs.job(app, name=name, **{"Datacenters": ["dc1"], "Constraints": pin, **fields})


def web_job(name, provider="nomad", *, checks=(), **options):
    """One httpd with a group service of the job's name."""
    return job(name, services=[service(name, provider, Checks=list(checks))], **options)


def submit(server, job):
    return server.api.post(f"/v1/jobs?namespace={job.get('Namespace', 'default')}", {"Job": job})


def run(server, job):
    """Submit a job, and return its allocations once as many as it asks for are running."""
    submit(server, job)
    count = sum(group.get("Count", 1) for group in job["TaskGroups"])

    def all_running():
        found = running(server, job["ID"], job.get("Namespace", "default"))
        return len(found) == count and found

    return eventually(all_running, timeout=90, interval=0.1)


def allocations(server, job_id, namespace="default"):
    return server.api.get(f"/v1/job/{job_id}/allocations?namespace={namespace}")


def running(server, job_id, namespace="default"):
    found = allocations(server, job_id, namespace)
    return [each for each in found if (each["DesiredStatus"], each["ClientStatus"]) == ("run", "running")]


def nomad_entries(server, name, namespace="default"):
    return server.api.get(f"/v1/service/{name}?namespace={namespace}")


def consul_entries(ward, name):
    return ward.consul.api.get(f"/v1/catalog/service/{name}")


def pids(ward, job_id, **environment):
    """The job's httpd servers, without the children that they fork for each connection."""
    found = {}
    for process in ward.processes(NOMAD_JOB_ID=job_id, **environment):
        with suppress(psutil.Error):
            if process.cmdline()[1:2] == ["httpd"] and psutil.Process(process.ppid()).name() != "busybox":
                found[process.pid] = process
    return sorted(found)


def wait_for_log(daemon, *words):
    def logged():
        return any(all(word in line for word in words) for line in daemon.log.read_text().splitlines())

    eventually(logged, timeout=90, interval=0.1)


def together(*calls):
    """Run these at once, as they mostly wait, and return their results in order."""
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


def doctor_tokens(ward, server):
    """The environment with tokens made from the example policies. It is empty with ACLs off."""
    if not ward.acl:
        return {}
    tokens = {"NOMAD_TOKEN": ward.nomad_token(server, (_POLICIES / "nomad-policy.hcl").read_text())}
    if ward.consul:
        rules = (_POLICIES / "consul-policy.hcl").read_text()
        tokens["CONSUL_HTTP_TOKEN"] = ward.consul_token(rules)["SecretID"]
    return tokens


@dataclass
class Report:
    code: int
    findings: list
    blind: list
    stderr: str

    def about(self, **wanted):
        return [each for each in self.findings if each.items() >= wanted.items()]

    def one(self, **wanted):
        found = self.about(**wanted)
        assert len(found) == 1, f"{len(found)} findings have {wanted}: {self}"
        return found[0]


def outcome(finding):
    """Its first word."""
    return finding["Outcome"].partition(":")[0]


def examine(ward, server, *arguments, **environment):
    """Run the doctor with -json."""
    done = ward.doctor(server, "-json", *arguments, **environment)
    print(f"--- doctor {arguments}: exit {done.returncode}\n{done.stdout}{done.stderr}")
    assert "Traceback" not in done.stderr
    assert done.stdout, done.stderr
    answer = json.loads(done.stdout)
    return Report(done.returncode, answer["Findings"], answer["Blind"], done.stderr)
