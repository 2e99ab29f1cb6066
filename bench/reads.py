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


def _run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def _http_rate(api, path):
    eventually(lambda: len(api.get(path)) == INSTANCES, timeout=120, interval=0.2)

    def one_round():
        output = _run(require("wrk"), "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s", api.url + path)
        assert "Non-2xx" not in output and "Socket errors" not in output, output
        return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])

    return statistics.median(one_round() for _ in range(ROUNDS))


def _dns_rate(contender, kind):
    """Also the size of an answer, since the two programs need not fit the same number of records in one."""
    queries = contender.folder / "queries"
    queries.write_text(f"web.service.consul {kind}\n")
    where = ("-s", "127.0.0.1", "-p", contender.dns_port, "-d", queries)
    outputs = [
        _run(require("dnsperf"), *where, "-e", "-l", SECONDS, "-q", CONNECTIONS) for _ in range(ROUNDS)
    ]
    for output in outputs:
        assert re.search(r"NOERROR \d+ \(100.00%\)", output) and re.search(r"Queries lost:\s+0 ", output), (
            output
        )
    rates = [float(re.search(r"Queries per second:\s+([\d.]+)", each)[1]) for each in outputs]
    return statistics.median(rates), re.search(r"response (\d+)", outputs[0])[1]


def _consuls_face(contender):
    for number in range(1, INSTANCES + 1):
        service = {"ID": f"web-{number}", "Name": "web", "Address": f"192.0.2.{number}", "Port": 8080}
        check = {"TTL": "1h", "Status": "passing"}
        contender.consul.put("/v1/agent/service/register", service | {"Tags": ["http"], "Check": check})
    path = "/v1/health/service/web?passing"
    figures = {
        "Consul's health reads": (
            _http_rate(contender.consul, path),
            len(contender.consul.request("GET", path).body),
        )
    }
    return figures | {f"DNS, {kind}": _dns_rate(contender, kind) for kind in ("A", "SRV")}


def _nomads_face(contender):
    task = jobs.task("sleep", "/bin/sleep", "100000")
    job = jobs.job(jobs.group(task, Count=INSTANCES, Services=[jobs.service("app", Checks=[])]), name="app")
    contender.api.post("/v1/jobs", {"Job": job})
    path = "/v1/service/app"
    figures = {
        "Nomad's service reads": (
            _http_rate(contender.api, path),
            len(contender.api.request("GET", path).body),
        )
    }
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
