"""Turns a fork of the supervisor into a task or a command."""

import os
import resource
import select
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, NoReturn

from muster.drivers.supervisor import linux, names
from muster.drivers.supervisor.linux import Identity
from muster.drivers.supervisor.loop import Loop
from muster.drivers.supervisor.protocol import Program, describe

# Runs in the child, with its identity and cgroup. Returns its standard output and error.
Prepare = Callable[[Identity, str], tuple[int, int]]


class Spawned(NamedTuple):
    leader: Identity
    cgroup: str
    verdict: int  # A pipe that ends once the program is executed, or else carries the reason why not.


def read_verdict(loop: Loop, verdict: int) -> str:
    """Why the program was not executed, or "". Call it once the pipe is ready or the child has ended."""
    loop.unwatch(verdict)
    failure = os.read(verdict, select.PIPE_BUF)
    os.close(verdict)
    return failure.decode(errors="replace")


class Spawner:
    def __init__(self, node: names.NodeNames) -> None:
        self._node = node
        self._inherited_file_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (self._inherited_file_limit[1],) * 2)
        self.file_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        # Below our own cgroup, tasks stay within the limits and the reach of whoever started the agent.
        self.cgroup_parent = linux.cgroup_of(os.getpid(), linux.cgroup_mount())
        self._is_born_in_cgroup = self._can_enter_cgroup(by_birth=True)
        self._has_cgroups = self._is_born_in_cgroup or self._can_enter_cgroup(by_birth=False)

    def spawn(self, key: str, program: Program, prepare: Prepare, undo: Callable[[], None]) -> Spawned:
        """Returns before the program is executed. The child calls `undo` if it never is."""
        verdict, report = os.pipe()
        cgroup = self._make_cgroup(key) if self._has_cgroups else ""
        try:
            pid = linux.fork_into_cgroup(cgroup) if cgroup and self._is_born_in_cgroup else os.fork()
            if pid == 0:
                self._become(key, program, cgroup, report, prepare, undo)
        except OSError:
            os.close(verdict)
            if cgroup:
                linux.remove_cgroup(cgroup)
            raise
        finally:
            os.close(report)
        return Spawned(linux.identify(pid), cgroup, verdict)

    def _become(
        self, key: str, program: Program, cgroup: str, report: int, prepare: Prepare, undo: Callable[[], None]
    ) -> NoReturn:
        step = "prepare the process"
        try:
            os.setsid()
            if cgroup and not self._is_born_in_cgroup:
                linux.join_cgroup(cgroup)  # Slow, but the supervisor does not wait for it.
            leader = linux.identify(os.getpid())
            step = f"write in {self._node.folder}"
            output, errors = prepare(leader, cgroup)
            os.dup2(output, 1)
            os.dup2(errors, 2)
            step = "set oom_score_adj"
            if program["oom_score_adjustment"]:
                linux.set_oom_score_adjustment(program["oom_score_adjustment"])
            else:
                with suppress(OSError):  # Without root, an inherited score may not go down to 0.
                    linux.set_oom_score_adjustment(0)
            if program["cores"]:
                step = f"pin the process to the cores {program['cores']}"
                linux.pin_to_cores(program["cores"])
            step = f"enter the folder {program['folder']!r}"
            os.chdir(program["folder"])
            step = f"run {program['arguments'][0]!r}"
            resource.setrlimit(resource.RLIMIT_NOFILE, self._inherited_file_limit)
            environment = program["environment"]
            environment[self._node.label_variable] = names.label_of(key, leader)
            os.execve(program["arguments"][0], program["arguments"], environment)
        except BaseException as error:
            with suppress(OSError):
                os.chdir(self._node.folder)
                undo()
            os.write(report, f"cannot {step}: {describe(error)}".encode(errors="replace")[: select.PIPE_BUF])
        finally:
            os._exit(127)

    def _make_cgroup(self, key: str) -> str:
        if not self.cgroup_parent:
            return ""
        cgroup = f"{self.cgroup_parent}/{self._node.cgroup_prefix}{names.name_of(key)}"
        try:
            os.mkdir(cgroup, 0o755)  # noqa: PTH102  (Path is slow, and this is on the path of every start.)
        except OSError:
            return ""
        return cgroup

    def _can_enter_cgroup(self, *, by_birth: bool) -> bool:
        """Only a trial tells: permissions, seccomp filters and the kernel's version all have a say."""
        cgroup = self._make_cgroup(names.COMMAND + os.urandom(8).hex())
        if not cgroup:
            return False
        try:
            pid = linux.fork_into_cgroup(cgroup) if by_birth else os.fork()
            if pid == 0:
                try:
                    if not by_birth:
                        linux.join_cgroup(cgroup)
                    os._exit(0)
                finally:
                    os._exit(1)
            return os.waitpid(pid, 0)[1] == 0
        except OSError:
            return False
        finally:
            linux.remove_cgroup(cgroup)
