"""Reads of one service of 50 instances, under load from wrk and dnsperf on the same machine."""

import re
import subprocess

from bench.figures import in_turns
from tests.harness import jobs
from tests.harness.programs import require
from tests.harness.waiting import eventually

INSTANCES = 50
ROUNDS, SECONDS, CONNECTIONS = 3, 4, 32
HEALTH, SERVICE = "/v1/health/service/web?passing", "/v1/service/app"


def _run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def await_instances(api, path):
    eventually(lambda: len(api.get(path)) == INSTANCES, timeout=120, interval=0.2)


def http_round(api, path, seconds=SECONDS):
    headers = [f"-H{name}: {value}" for name, value in api.headers.items()]
    output = _run(require("wrk"), "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", *headers, api.url + path)
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])


def dns_round(contender, kind, seconds=SECONDS):
    queries = contender.folder / "queries"
    queries.write_text(f"web.service.consul {kind}\n")
    where = ("-s", "127.0.0.1", "-p", contender.dns_port, "-d", queries)
    output = _run(require("dnsperf"), *where, "-e", "-l", seconds, "-q", CONNECTIONS)
    assert re.search(r"NOERROR \d+ \(100.00%\)", output) and re.search(r"Queries lost:\s+0 ", output), output
    return float(re.search(r"Queries per second:\s+([\d.]+)", output)[1])


def register_outside(contender):
    for number in range(1, INSTANCES + 1):
        service = {"ID": f"web-{number}", "Name": "web", "Address": f"192.0.2.{number}", "Port": 8080}
        check = {"TTL": "1h", "Status": "passing"}
        contender.consul.put("/v1/agent/service/register", service | {"Tags": ["http"], "Check": check})


def many_instances():
    task = jobs.task("sleep", "/bin/sleep", "100000")
    return jobs.job(jobs.group(task, Count=INSTANCES, Services=[jobs.service("app", Checks=[])]), name="app")


def http_rates(apis, path):
    for api in apis:
        await_instances(api, path)
    return in_turns(lambda api: http_round(api, path), apis, ROUNDS)


def dns_rates(sides, kind):
    return in_turns(lambda contender: dns_round(contender, kind), sides, ROUNDS)
