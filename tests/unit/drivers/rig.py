"""Drives a real driver from plain test code, and asks the operating system what came of it."""

import asyncio
import os
import signal
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import uvloop

from muster.drivers.supervisor.limits import old_cgroups_of
from muster.model.process import Exit, Launch, Limits
from muster.model.task import LogConfig
from tests.harness.processes import processes_in
from tests.harness.waiting import eventually
from tests.unit.drivers.kinds import RawExec

SECOND = 1_000_000_000
HOUR = 3600 * SECOND


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def cgroup_of(pid):
    """The folder of the cgroup that Muster made for the process, or None."""
    mounts = [mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2"]
    group = Path(f"/proc/{pid}/cgroup").read_text().partition("0::")[2].strip()
    return Path(mounts[0] + group) if mounts and Path(group).name.startswith("muster-") else None


def all_cgroups_of(pid):
    """With those of v1 controllers."""
    return {cgroup_of(pid), *(Path(each) for each in old_cgroups_of(pid).values() if "/muster-" in each)}


class Rig:
    def __init__(self, root, kind=None):
        self.kind = kind or RawExec()
        self.root = root
        self.folder = root / "data" / "supervisor"
        self.task_folder = root / "allocation" / "web"
        self.log_folder = root / "allocation" / "alloc" / "logs"
        self.work_folder = self.task_folder / self.kind.work_folder
        root.mkdir(parents=True, exist_ok=True)
        self.kind.furnish(self.task_folder)
        self.driver = None
        self.exits = {}
        self.logs_at_exit = {}
        self.cgroups = set()
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def submit(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def run(self, coroutine):
        return self.submit(coroutine).result(60)

    def open(self):
        self.driver = self.kind.driver(self.folder.parent)
        return {process.id: process for process in self.run(self.driver.open(self._on_exit))}

    def close(self):
        self.run(self.driver.close())

    def launch(self, name, script, *, logs=None, environment=None, fields=None, **config):
        """`fields` are the launch's own."""
        usual = {"driver": self.kind.name, "user": self.kind.user, "limits": Limits(cpu=1024, memory_mb=300)}
        return Launch(
            process_id=name,
            config={**self.kind.config(["/bin/sh", "-c", script]), **config},
            environment={"PATH": "/usr/bin:/bin", **(environment or {})},
            task_folder=str(self.task_folder),
            log_prefix=str(self.log_folder / "web"),
            log_config=logs or LogConfig(),
            **(usual | (fields or {})),
        )

    def start(self, name, script, **options):
        launch = self.launch(name, script, **options)
        self.run(self.driver.prepare(launch, lambda message: None))
        process = self.run(self.driver.start(launch))
        with suppress(OSError):
            self.cgroups |= all_cgroups_of(process.pid)
        return process

    def start_ready(self, name, setup, then="while :; do sleep 0.02; done", **options):
        """Returns once the shell has run `setup`."""
        ready = self.work_folder / "ready"
        ready.unlink(missing_ok=True)
        process = self.start(name, f"{setup}\n: > ready\n{then}", **options)
        eventually(ready.exists)
        return process

    def stop(self, name, signal_name="", timeout_ns=HOUR):
        self.run(self.driver.stop(name, signal_name, timeout_ns))

    def execute(self, script, timeout_ns=HOUR, task="task", **options):
        """A future, so that the test can act meanwhile."""
        launch = self.launch(task, "true", **options)
        return self.submit(self.driver.execute(launch, ["/bin/sh", "-c", script], timeout_ns))

    def console_code(self, script, task="task"):
        async def read_to_the_end():
            async with self.driver.open_console(
                self.launch(task, ""), ["/bin/sh", "-c", script], None
            ) as shell:
                while not isinstance(end := await shell.read(), Exit):
                    pass
                return end.code

        return self.run(read_to_the_end())

    def exit_of(self, name):
        return eventually(lambda: self.exits.get(name), interval=0.005).exit

    def output(self, stream="stdout"):
        files = sorted(self.log_folder.glob(f"web.{stream}.*"), key=lambda path: int(path.suffix[1:]))
        return b"".join(path.read_bytes() for path in files)

    def touch(self, name):
        (self.work_folder / name).touch()

    def task_processes(self):
        if self.kind.name == "raw_exec":
            return processes_in(self.task_folder)
        found, folder = [], self.work_folder.stat()
        for pid in psutil.pids():  # The path of an isolated task's folder is not the host's.
            with suppress(psutil.Error, OSError):
                if os.path.samestat(Path(f"/proc/{pid}/cwd").stat(), folder):
                    found.append(psutil.Process(pid))
        return found

    def sleepers(self):
        """The arguments of the `sleep 9...` processes, by which tests tell the members of a tree apart."""
        found = []
        for process in self.task_processes():
            with suppress(psutil.Error):
                command = process.cmdline()
                if len(command) == 2 and command[0].endswith("sleep") and command[1].startswith("9"):
                    found.append(command[1])
        return sorted(found)

    def supervisor(self):
        """It is the one process that works in the driver's folder and holds the lock."""
        pid = int((self.folder / "lock").read_text() or 0)
        assert pid in [process.pid for process in processes_in(self.folder)]
        return pid

    def kill_supervisor(self):
        pid = eventually(self.supervisor)
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: not is_running(pid), interval=0.002)

    def crash(self):
        """Lose both the agent and the supervisor."""
        self.close()
        self.kill_supervisor()

    def clear_up(self):
        if self.driver:
            self.close()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self.kind.clear_up(self.folder.parent)

        def kill_all(processes):
            for process in processes:
                with suppress(psutil.Error, OSError):
                    self.cgroups |= all_cgroups_of(process.pid)
                    process.kill()
            return not processes

        eventually(lambda: kill_all(self.task_processes()))
        try:
            eventually(lambda: not processes_in(self.root))  # The supervisor leaves by itself.
        finally:
            eventually(lambda: kill_all(processes_in(self.root)))
        assert not [cgroup for cgroup in self.cgroups if cgroup and cgroup.exists()]
        crashes = self.folder / "crashes.log"
        assert not crashes.exists() or crashes.read_text() == ""

    def _on_exit(self, process):
        with suppress(OSError):
            self.logs_at_exit[process.id] = sum(path.stat().st_size for path in self.log_folder.iterdir())
        self.exits[process.id] = process


@contextmanager
def opened_rig(root, *arguments):
    rig = Rig(root, *arguments)
    try:
        rig.open()
        yield rig
    finally:
        rig.clear_up()
