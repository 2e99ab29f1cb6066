"""Reads of one service of 50 instances, under load from wrk and dnsperf on the same machine."""

import re
import statistics
import subprocess

from bench import contenders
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
    """Also the size of an answer, since the two programs need not fit the same number of records in one."""
    queries = contender.folder / "queries"
    queries.write_text(f"web.service.consul {kind}\n")
    where = ("-s", "127.0.0.1", "-p", contender.dns_port, "-d", queries)
    output = _run(require("dnsperf"), *where, "-e", "-l", seconds, "-q", CONNECTIONS)
    assert re.search(r"NOERROR \d+ \(100.00%\)", output) and re.search(r"Queries lost:\s+0 ", output), output
    rate = float(re.search(r"Queries per second:\s+([\d.]+)", output)[1])
    return rate, re.search(r"response (\d+)", output)[1]


def register_outside(contender):
    for number in range(1, INSTANCES + 1):
        service = {"ID": f"web-{number}", "Name": "web", "Address": f"192.0.2.{number}", "Port": 8080}
        check = {"TTL": "1h", "Status": "passing"}
        contender.consul.put("/v1/agent/service/register", service | {"Tags": ["http"], "Check": check})


def run_job(contender):
    task = jobs.task("sleep", "/bin/sleep", "100000")
    job = jobs.job(jobs.group(task, Count=INSTANCES, Services=[jobs.service("app", Checks=[])]), name="app")
    contender.api.post("/v1/jobs", {"Job": job})


def _http_figures(api, path):
    await_instances(api, path)
    return statistics.median(http_round(api, path) for _ in range(ROUNDS)), len(api.request("GET", path).body)


def _dns_figures(contender, kind):
    rates, sizes = zip(*(dns_round(contender, kind) for _ in range(ROUNDS)), strict=True)
    return statistics.median(rates), sizes[0]


def _consuls_face(contender):
    register_outside(contender)
    figures = {"Consul's health reads": _http_figures(contender.consul, HEALTH)}
    return figures | {f"DNS, {kind}": _dns_figures(contender, kind) for kind in ("A", "SRV")}


def _nomads_face(contender):
    run_job(contender)
    figures = {"Nomad's service reads": _http_figures(contender.api, SERVICE)}
    contender.api.delete("/v1/job/app?no_shutdown_delay=true")
    listed = "/v1/job/app/allocations"
    eventually(lambda: {each["ClientStatus"] for each in contender.api.get(listed)} == {"complete"}, 120, 0.2)
    return figures


def reads_table(folder):
    folder.mkdir()
    with contenders.consul(folder / "consul") as peer:
        theirs = _consuls_face(peer)
    with contenders.nomad(folder / "nomad") as peer:
        theirs |= _nomads_face(peer)
    with contenders.muster(folder / "muster") as muster:
        ours = _consuls_face(muster) | _nomads_face(muster)
    lines = [
        "| Read | Theirs | Muster | Ratio | Bytes, theirs and ours | Target |",
        "|---|---|---|---|---|---|",
    ]
    for (name, (rate, size)), factor in zip(ours.items(), (5, 4, 4, 2), strict=True):
        their_rate, their_size = theirs[name]
        verdict = "met" if rate >= factor * their_rate else "MISSED"
        lines.append(
            f"| {name} | {their_rate:,.0f}/s | {rate:,.0f}/s | {rate / their_rate:.1f}x "
            f"| {int(their_size):,}; {int(size):,} | {factor}x: {verdict} |"
        )
    return "\n".join(lines)
