"""The exec driver: how soon a task answers, and the memory that it costs."""

import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from bench import contenders, work
from muster.drivers.supervisor import kernel
from tests.harness import jobs
from tests.harness.api import Api
from tests.harness.programs import NOMAD_VERSION, require
from tests.harness.waiting import eventually

ROUNDS = 3
MANY = 20
SPEED_TARGET, MEMORY_TARGET_MB = 3, 2
_PATIENCE_SECONDS = 300
_ports = count(9500)


def _job(name, *arguments, copies=1):
    task = jobs.task("main", require("busybox"), *arguments, Driver="exec", KillSignal="SIGKILL")
    task["Resources"]["MemoryMB"] = 128  # Nomad's own helper counts against it while it starts the task.
    return jobs.job(jobs.group(task, Count=copies, Networks=[]), name=name)


def _submit_to_answer_ms(contender):
    def one_round():
        port = next(_ports)
        with work.submitted(
            contender, _job(f"web-{port}", "httpd", "-f", "-p", f"127.0.0.1:{port}")
        ) as started:
            eventually(lambda: Api(port).request("GET", "/"), timeout=_PATIENCE_SECONDS, interval=0.001)
            return time.perf_counter() - started

    os.sync()  # Or else one side pays for the files that the other has copied.
    one_round()  # Warms up.
    return statistics.median(one_round() for _ in range(ROUNDS)) * 1000


def _each_tasks_mb(contender):
    def running():
        return sum(
            each["ClientStatus"] == "running" for each in contender.api.get("/v1/job/many/allocations")
        )

    before = work.overhead_mb(contender, "busybox")
    with work.submitted(contender, _job("many", "sleep", "100000", copies=MANY)):
        eventually(lambda: running() == MANY, timeout=_PATIENCE_SECONDS, interval=0.2)
        time.sleep(5)
        return (work.overhead_mb(contender, "busybox") - before) / MANY


@contextmanager
def _nomad(folder, chroot_env):
    entries = "".join(f'"{source}" = "{target}"\n' for source, target in chroot_env.items())
    chroot = f"chroot_env {{\n{entries}}}\n" if entries else ""

    def allow_exec(config):
        return config.replace('= "raw_exec"', '= "exec"').replace("client {\n", f"client {{\n{chroot}")

    with contenders.nomad(folder, edit_config=allow_exec) as nomad:
        yield nomad
        ids = [each["ID"] for each in nomad.api.get("/v1/allocations")]
        nomad.api.request("PUT", "/v1/client/gc")
        eventually(lambda: not any((folder / "data/alloc").iterdir()), timeout=_PATIENCE_SECONDS)
    # Nomad leaves its tasks' empty groups behind in some hierarchies.
    for cgroup, _, _ in os.walk("/sys/fs/cgroup", topdown=False):
        if any(each in cgroup for each in ids):
            Path(cgroup).rmdir()


def _muster(folder, chroot_env):
    return contenders.muster(folder, chroot_env=chroot_env)


def _measure(start, folder):
    """In a mount namespace of this thread's own, so that no mount into the host can outlive it."""
    kernel.unshare(kernel.MOUNTS)
    subprocess.run([require("mount"), "--make-rprivate", "/"], check=True)
    folder.mkdir(parents=True)
    with start(folder / "usual", {}) as contender:
        usual_ms = _submit_to_answer_ms(contender)
    with start(folder / "small", {require("busybox"): require("busybox")}) as contender:
        return usual_ms, _submit_to_answer_ms(contender), _each_tasks_mb(contender)


def exec_table(folder):
    results = []
    for start in (_nomad, _muster):
        with ThreadPoolExecutor(1) as thread:
            results.append(thread.submit(_measure, start, folder / start.__name__).result())
    *speeds, (their_mb, our_mb) = zip(*results, strict=True)
    lines = [f"| exec | Nomad {NOMAD_VERSION} | Muster | Ratio | Target |", "|---|---|---|---|---|"]
    for name, (theirs, ours) in zip(
        ("the usual system folders", "a `chroot_env` of one file"), speeds, strict=True
    ):
        verdict = f"{SPEED_TARGET}x: {'met' if ours * SPEED_TARGET <= theirs else 'MISSED'}"
        figures = f"{theirs:,.0f} ms | {ours:,.1f} ms | {theirs / ours:.1f}x"
        lines.append(f"| Submit to a task that answers, with {name} | {figures} | {verdict} |")
    verdict = f"under {MEMORY_TARGET_MB} MB: {'met' if our_mb < MEMORY_TARGET_MB else 'MISSED'}"
    lines.append(f"| Memory for each task | {their_mb:.1f} MB | {our_mb:.2f} MB | | {verdict} |")
    return "\n".join(lines)
