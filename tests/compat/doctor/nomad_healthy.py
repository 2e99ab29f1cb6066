"""States that look like drift and are not. Each job has a group service and a task service."""

import threading
from contextlib import suppress

import psutil

from tests.compat.doctor.nomad_clean import entries
from tests.compat.doctor.nomad_faults import NO_SECOND_CHANCE
from tests.compat.doctor.ward_tools import (
    WAITS_FOR_ITS_CLIENT,
    allocations,
    httpd,
    job,
    pids,
    run,
    service,
    submit,
    tcp_check,
)
from tests.harness.jobs import SECOND, restart_policy, task
from tests.harness.programs import OLD_NOMAD_VERSION, require
from tests.harness.waiting import eventually

WINDOW = 15 * SECOND  # How long the states last that end by themselves.


class Workload:
    """One job, led into one state. `prepare` does the slow part, so that `enter` can be quick."""

    def __init__(self, ward, server, provider):
        self.ward, self.server, self.provider = ward, server, provider
        self.name = f"{provider}-{type(self).__name__.lower()}"

    def prepare(self):
        self.start()

    def enter(self):
        pass

    def job(self, *others, group=None, kind="service", **web):
        group_service, task_service = (
            service(f"{self.name}-{level}", self.provider, Checks=[tcp_check()])
            for level in ("group", "task")
        )
        main = httpd(Services=[task_service], **web)
        return job(self.name, main, *others, services=[group_service], group=group, Type=kind)

    def start(self, *others, **options):
        (self.allocation,) = run(self.server, self.job(*others, **options))
        self.expect(group=1, task=1, serving=1, status="run running")

    def entries(self, level):
        return entries(self.ward, self.server, self.provider, f"{self.name}-{level}")

    def task_states(self):
        (found,) = allocations(self.server, self.name)
        return {name: each["State"] for name, each in (found["TaskStates"] or {}).items()}

    def expect(self, **wanted):
        def reached():
            found = allocations(self.server, self.name)
            seen = {
                "group": len(self.entries("group")),
                "task": len(self.entries("task")),
                "status": ", ".join(f"{each['DesiredStatus']} {each['ClientStatus']}" for each in found),
            }
            assert seen.items() <= (seen | wanted).items(), f"{self.name}: {seen}, not {wanted}"
            assert len(pids(self.ward, self.name)) == wanted["serving"], self.name
            return True

        eventually(reached, timeout=60, interval=0.2)

    def crash(self):
        (pid,) = pids(self.ward, self.name)
        psutil.Process(pid).kill()


def _sleeper(name, **fields):
    return task(name, "/bin/sleep", "3600", **fields)


class Prestart(Workload):
    def prepare(self):
        submit(self.server, self.job(_sleeper("before", Lifecycle={"Hook": "prestart"})))
        eventually(lambda: allocations(self.server, self.name), timeout=90, interval=0.2)
        eventually(lambda: self.task_states().get("before") == "running", timeout=90, interval=0.2)
        # Nomad calls an allocation running as soon as any task is.
        self.expect(group=1, task=0, serving=0, status="run running")


class BackOff(Workload):
    def prepare(self):
        self.start(group={"RestartPolicy": restart_policy(Attempts=1, Delay=1800 * SECOND)})
        self.crash()
        self.expect(group=1, task=0, serving=0, status="run pending")


class Poststop(Workload):
    """The main task of a batch job has finished."""

    def prepare(self):
        script = f'{require("busybox")} httpd -f -p "$NOMAD_PORT_http"; exit 0'
        after = _sleeper("after", Lifecycle={"Hook": "poststop"})
        self.start(after, kind="batch", Config={"command": "/bin/sh", "args": ["-c", script]})
        self.crash()
        eventually(lambda: self.task_states() == {"web": "dead", "after": "running"}, interval=0.2)
        self.expect(group=1, task=0, serving=0, status="run running")


class PoststopAfterFailure(Workload):
    """The allocation has failed already, and new Nomad's server clears its own catalog at that."""

    def prepare(self):
        self.start(_sleeper("after", Lifecycle={"Hook": "poststop"}), group=NO_SECOND_CHANCE)
        self.crash()
        eventually(lambda: self.task_states() == {"web": "dead", "after": "running"}, interval=0.2)
        stays = self.provider == "consul" or self.ward.version == OLD_NOMAD_VERSION
        self.expect(group=int(stays), task=0, serving=0, status="run failed")


class Stopping(Workload):
    def prepare(self):
        self.start(group={"ShutdownDelay": WINDOW})

    def enter(self):
        self.server.api.delete(f"/v1/job/{self.name}")
        self.expect(group=0, task=1, serving=1, status="stop running")


class Purged(Stopping):
    def enter(self):
        self.server.api.delete(f"/v1/job/{self.name}?purge=true")
        # New Nomad deletes the allocation with the job, so nothing tells of the delay any more.
        status = "stop running" if self.ward.version == OLD_NOMAD_VERSION else ""
        self.expect(group=0, task=1, serving=1, status=status)


class Restarting(Stopping):
    def enter(self):
        def restart():
            with suppress(OSError):  # It answers only after the delay, when the test may be over.
                self.server.api.request("POST", f"/v1/client/allocation/{self.allocation['ID']}/restart", {})

        threading.Thread(target=restart, daemon=True).start()
        self.expect(group=0, task=1, serving=1, status="run running")


class LeaderExited(Workload):
    def prepare(self):
        # The server ignores this signal, so it takes all of its kill_timeout to die.
        leader = _sleeper("leader", Leader=True)
        self.start(leader, group=NO_SECOND_CHANCE, KillSignal="SIGCONT", KillTimeout=WINDOW)
        eventually(lambda: self.task_states() == {"web": "running", "leader": "running"}, interval=0.2)

    def enter(self):
        for process in self.ward.processes(NOMAD_JOB_ID=self.name, NOMAD_TASK_NAME="leader"):
            if process.name() == "sleep":
                process.kill()
        self.expect(group=0, task=0, serving=1, status="run running")


class Disconnected(Workload):
    """Enter it while the client is frozen."""

    def prepare(self):
        self.start(group=WAITS_FOR_ITS_CLIENT)

    def enter(self):
        self.expect(group=1, task=1, serving=1, status="run unknown")


ON_A_LIVE_CLIENT = (
    Prestart,
    BackOff,
    Poststop,
    PoststopAfterFailure,
    Stopping,
    Purged,
    Restarting,
    LeaderExited,
)
