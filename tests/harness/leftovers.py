"""Asks the machine itself what it has that it did not have before."""

import ctypes
import os
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from pprint import pformat

from tests.harness.network import private_network
from tests.harness.programs import require
from tests.harness.waiting import eventually

_CLONE_NEWNS = 0x20000
# What the plugins make once for all their users, and nobody may take away. A second copy is a leak.
_COMMON_RULES = Counter(
    """\
:CNI-FORWARD
:MUSTER-ADMIN
:CNI-HOSTPORT-DNAT
:CNI-HOSTPORT-MASQ
:CNI-HOSTPORT-SETMARK
-A FORWARD -m comment --comment "CNI firewall plugin rules" -j CNI-FORWARD
-A CNI-FORWARD -m comment --comment "CNI firewall plugin admin overrides" -j MUSTER-ADMIN
-A PREROUTING -m addrtype --dst-type LOCAL -j CNI-HOSTPORT-DNAT
-A OUTPUT -m addrtype --dst-type LOCAL -j CNI-HOSTPORT-DNAT
-A POSTROUTING -m comment --comment "CNI portfwd requiring masquerade" -j CNI-HOSTPORT-MASQ
-A CNI-HOSTPORT-MASQ -m mark --mark 0x2000/0x2000 -j MASQUERADE
-A CNI-HOSTPORT-SETMARK -m comment --comment "CNI portfwd masquerade mark" -j MARK --set-xmark 0x2000/0x2000\
""".splitlines()
)


def on_a_machine_of_its_own(work):
    """Calls it with a network namespace, in which the mounts and /run are no other test's either."""

    def apart():
        with private_network() as host:
            assert ctypes.CDLL(None).unshare(_CLONE_NEWNS) == 0
            _output("mount", "--make-rprivate", "/")
            _output("mount", "-t", "tmpfs", "run", "/run")
            return work(host)

    with ThreadPoolExecutor(1) as thread:  # Which takes the mounts along when it ends.
        return thread.submit(apart).result()


def firewall():
    lines = [line for program in ("iptables-save", "ip6tables-save") for line in _output(program)]
    rules = [line for line in lines if line.startswith("-A")]
    chains = [line.split()[0] for line in lines if line.startswith(":") and line.split()[1] == "-"]
    return list((Counter(chains + rules) - _COMMON_RULES).elements())


def network_state():
    """Of this thread's network namespace."""
    return {
        "firewall": firewall(),
        "interfaces": [line.split()[0] for line in _output("ip", "-brief", "link")],
        "addresses": [line.split()[3] for line in _output("ip", "-4", "-oneline", "address")],
        "namespaces": _output("ip", "netns", "list-id"),  # Each that had a veth to here, until it is freed.
    }


class Inventory:
    """Take it inside `on_a_machine_of_its_own`, with the agent and the engine running and idle."""

    def __init__(self, cluster, agent, engine):
        self._cluster, self._agent, self._engine = cluster, agent, engine
        self.allocation_ids = set()  # All tests share the cgroups, so these tell which are this one's.
        self._before = self._take()

    def added(self):
        """By kind, with only the kinds of which there is something."""
        now = self._take()
        found = {kind: sorted((now[kind] - self._before[kind]).elements()) for kind in now}
        return {kind: items for kind, items in found.items() if items}

    def wait_until_nothing_is_added(self):
        def nothing_is_added():
            self._agent.api.put("/v1/system/gc")  # Until then an allocation's folder is kept, for its logs.
            assert not (added := self.added()), pformat(added)
            return True

        eventually(nothing_is_added, timeout=120, interval=0.3)

    def _take(self):
        engine, mounts = self._engine, Path("/proc/thread-self/mountinfo").read_text().splitlines()
        found = {
            **network_state(),
            "containers": engine.containers("--all"),
            "volumes": engine.cli("volume", "ls", "--quiet").split(),
            "processes": [*self._processes(), *map(str, engine.pids())],
            "mounts": [line.split()[4] for line in mounts if not self._is_the_engines(line.split()[4])],
            "cgroups": [path for path, _, _ in os.walk("/sys/fs/cgroup") if self._is_own_cgroup(path)],
            "files": [
                path for top in ("/run", self._agent.data) for path in _tree(top) if not self._is_shelf(path)
            ],
        }
        return {kind: Counter(items) for kind, items in found.items()}

    def _processes(self):
        """The agent and its supervisor by their commands, which are the same after a restart."""
        for process, _ in self._cluster.processes():
            with suppress(Exception):
                yield " ".join(process.cmdline())

    def _is_own_cgroup(self, path):
        ids = re.findall(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", path)
        return f"/{self._engine.folder.name}/" in path or not self.allocation_ids.isdisjoint(ids)

    def _is_the_engines(self, mount):
        return mount == f"{self._engine.folder}/run/netns/default"  # From its first host network on.

    def _is_shelf(self, path):
        """A folder that is made on first use, for all allocations. What is in it counts."""
        own = path.removeprefix(f"{self._agent.data}/")
        return own in (
            "alloc",
            "docker",
            "docker/anchors",
            "docker/containers",
            "/run/containerd",
            "/run/containerd/s",
        )


def _tree(top):
    return [f"{folder}/{name}" for folder, folders, files in os.walk(top) for name in folders + files]


def _output(program, *arguments):
    return subprocess.check_output([require(program), *arguments], text=True).splitlines()
