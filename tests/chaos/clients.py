"""Writes keys through every agent, and reads keys and indexes back from every agent."""

import itertools
import threading
from collections import defaultdict

from tests.chaos.journal import attempt

NO_WRITE_IS_LOST = "no acknowledged write is lost"
NO_READ_MISSES = "no default read misses an acknowledged write"
NO_INDEX_FALLS = "no index goes backwards"
# Short, so that a frozen leader wakes to requests that were sent after its successor's first writes.
_TIMEOUT_SECONDS = 2


class Keys:
    """Each key is written once, so that no later write hides the loss of one."""

    def __init__(self, journal):
        self._journal = journal
        self._numbers = itertools.count()
        self.acknowledged = []

    def write(self, agent):
        key = f"storm/{next(self._numbers)}"
        reply = attempt(agent.consul, "PUT", f"/v1/kv/{key}", key.encode(), timeout=_TIMEOUT_SECONDS)
        is_acknowledged = reply.status == 200 and reply.json
        if is_acknowledged:
            self.acknowledged.append(key)
        self._journal.count(f"key writes {'acknowledged' if is_acknowledged else 'refused or unanswered'}")
        return is_acknowledged

    def read_latest(self, agent):
        for key in self.acknowledged[-1:]:
            reply = attempt(agent.consul, "GET", f"/v1/kv/{key}?raw", timeout=_TIMEOUT_SECONDS)
            if reply.status in (200, 404):
                self._journal.count("default reads of the latest key")
                if reply.text != key:
                    self._journal.fail(NO_READ_MISSES, f"{agent.name} gave {reply.status} for {key}")

    def missing_from(self, agent, keys, query=""):
        reply = agent.consul.request("GET", f"/v1/kv/storm/?keys&{query}", timeout=10)
        assert reply.status in (200, 404), f"{agent.name} lists no keys: {reply.status} {reply.text}"
        return sorted(set(keys) - set(reply.json or ()))

    def check_all(self, agent):
        if lost := self.missing_from(agent, list(self.acknowledged)):
            self._journal.fail(NO_WRITE_IS_LOST, f"{agent.name} lacks {len(lost)} keys, such as {lost[0]}")


class Indexes:
    """Default reads are compared across all agents, and stale ones with those of the same agent."""

    def __init__(self, journal, services):
        self._journal = journal
        self._reads = [("api", "/v1/jobs"), ("api", "/v1/services"), ("consul", "/v1/catalog/services")]
        for name in services:
            self._reads += [("api", f"/v1/service/{name}"), ("consul", f"/v1/health/service/{name}")]
        self._highest = defaultdict(int)  # By the path and the agent, or None for all of them.
        self._lock = threading.Lock()

    def read_one(self, agent, random):
        (face, path), is_stale = random.choice(self._reads), random.random() < 0.5
        key = (path, agent.name if is_stale else None)
        floor = self._highest[key]
        target = f"{path}?stale" if is_stale else path
        reply = attempt(getattr(agent, face), "GET", target, timeout=_TIMEOUT_SECONDS)
        if reply.status != 200:
            return
        index = int(reply.headers["X-Nomad-Index" if face == "api" else "X-Consul-Index"])
        self._journal.count("indexes compared")
        if index < floor:
            self._journal.fail(NO_INDEX_FALLS, f"{agent.name} gave {index} for {target}, after {floor}")
        with self._lock:
            self._highest[key] = max(self._highest[key], index)
