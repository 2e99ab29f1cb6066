"""The work that is timed. Each function leaves the agents empty, and gives a figure for each side."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count

import psutil

from bench.bare_http import BareConnection
from bench.figures import in_turns
from tests.harness import jobs
from tests.harness.api import Api
from tests.harness.programs import ROOT, clean_environment, require
from tests.harness.waiting import eventually

ROUNDS = 15
MANY = 100
_PATIENCE_SECONDS = 300
_numbers = count(1)


def _web_job():
    """A web server that starts in about a millisecond, on a port that is known beforehand."""
    number = next(_numbers)
    name, port = f"web-{number}", 9000 + number
    task = jobs.task(
        "web", require("busybox"), "httpd", "-f", "-p", f"127.0.0.1:{port}", KillSignal="SIGKILL"
    )
    group = jobs.group(
        {**task, "Services": [jobs.service(name, Checks=[])]},
        Networks=[{"ReservedPorts": [{"Label": "http", "Value": port}]}],
        RestartPolicy=jobs.restart_policy(Attempts=1, Delay=600 * jobs.SECOND),
    )
    return jobs.job(group, name=name), port


@contextmanager
def submitted(contender, job):
    """Gives the time at which the request was sent."""
    started = time.perf_counter()
    contender.api.post("/v1/jobs", {"Job": job})
    yield started
    contender.api.delete(f"/v1/job/{job['ID']}?no_shutdown_delay=true")

    def has_ended():
        allocations = contender.api.get(f"/v1/job/{job['ID']}/allocations")
        return all(each["ClientStatus"] in ("complete", "failed") for each in allocations)

    eventually(has_ended, timeout=_PATIENCE_SECONDS, interval=0.1)
    time.sleep(0.2)


@contextmanager
def running_on(sides, job):
    """The job has a service of its own name."""
    with ExitStack() as stack:
        for contender in sides:
            stack.enter_context(submitted(contender, job))
            eventually(partial(contender.api.get, f"/v1/service/{job['ID']}"), timeout=_PATIENCE_SECONDS)
        yield


def _median_ms(one_round, sides):
    return [each * 1000 for each in in_turns(one_round, sides, ROUNDS, warms_up=True)]


def submit_to_answer(sides):
    def one_round(contender):
        job, port = _web_job()
        with submitted(contender, job) as started:
            eventually(lambda: Api(port).request("GET", "/"), interval=0.001)
            return time.perf_counter() - started

    return _median_ms(one_round, sides)


def _until_unlisted(contender, disturb):
    """Until a blocking query that is already parked has the last byte of an empty list."""
    job, port = _web_job()
    api, path = contender.api, f"/v1/service/{job['ID']}"
    with submitted(contender, job), BareConnection(api) as watcher, BareConnection(api) as operator:
        eventually(lambda: Api(port).request("GET", "/") and api.get(path))
        (pid,) = [
            each.pid
            for each in psutil.net_connections()
            if each.laddr.port == port and each.status == "LISTEN"
        ]
        time.sleep(0.25)  # For the start's last writes.
        watcher.send("GET", f"{path}?index={api.request('GET', path).index}&wait=30s")
        time.sleep(0.25)
        assert not watcher.has_news(), "the watcher was answered before the change"
        started = time.perf_counter()
        disturb(operator, job, pid)
        answer = watcher.receive()
        elapsed = time.perf_counter() - started
        assert answer.json == [], answer
        return elapsed


def crash_to_unlisted(sides):
    def crash(_operator, _job, pid):
        os.kill(pid, signal.SIGKILL)

    return _median_ms(partial(_until_unlisted, disturb=crash), sides)


def stop_to_unlisted(sides):
    def stop(operator, job, _pid):
        operator.send("DELETE", f"/v1/job/{job['ID']}")

    return _median_ms(partial(_until_unlisted, disturb=stop), sides)


def overhead_mb(contender, task_name="sleep"):
    """The proportional set size of the agent and all of its helpers, without the tasks themselves."""
    # Muster's supervisor is not the agent's child.
    pids = [contender.pid, *(int(lock.read_text()) for lock in contender.folder.glob("*/supervisor/lock"))]
    tops = [psutil.Process(pid) for pid in pids]
    total = 0
    for process in {each for top in tops for each in (top, *top.children(recursive=True))}:
        with suppress(psutil.NoSuchProcess):
            if process.name() != task_name:
                total += process.memory_full_info().pss
    return total / 1e6


def start_many(contender):
    """The ms until the last of many tasks runs, the MB that each one costs, and the idle agent's MB."""
    ledger = contender.folder / "ledger"
    ledger.write_text("")
    task = jobs.shell_task("sleep", f"echo >> {ledger}; exec sleep 100000")
    job = jobs.job(jobs.group(task, Count=MANY, Services=[jobs.service("many", Checks=[])]), name="many")
    idle_mb = overhead_mb(contender)
    with submitted(contender, job) as started:
        eventually(lambda: ledger.stat().st_size >= MANY, timeout=_PATIENCE_SECONDS, interval=0.005)
        elapsed = time.perf_counter() - started
        time.sleep(5)
        return elapsed * 1000, (overhead_mb(contender) - idle_mb) / MANY, idle_mb


def cli_commands(sides):
    """The wall time of whole commands, in ms."""
    task = jobs.task("sleep", "/bin/sleep", "100000")
    job = jobs.job(jobs.group(task, Services=[jobs.service("one", Checks=[])]), name="one")
    example = str(ROOT / "examples" / "hello.nomad.hcl")
    commands = {
        "job status": ["job", "status", job["ID"]],
        "service info": ["service", "info", job["ID"]],
        "job validate": ["job", "validate", example],
    }

    def timed(arguments, contender):
        environment = clean_environment(NOMAD_ADDR=contender.api.url)
        started = time.perf_counter()
        subprocess.run([contender.cli, *arguments], env=environment, check=True, capture_output=True)
        return time.perf_counter() - started

    with running_on(sides, job):
        return {name: _median_ms(partial(timed, arguments), sides) for name, arguments in commands.items()}
