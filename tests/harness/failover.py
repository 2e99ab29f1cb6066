"""Clients that go on through a failover, and keep what they saw."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPException

from tests.harness.servers import PATIENCE_SECONDS, insist
from tests.harness.waiting import eventually


@dataclass(frozen=True)
class Write:
    key: str
    sent: float
    acknowledged: float


class Writer:
    """Writes one new key after another. It gives up on a request after `timeout`."""

    def __init__(self, agent, *, pause=0.05, timeout=10):
        self.writes = []  # Those that were acknowledged.
        self._agent, self._pause, self._timeout = agent, pause, timeout
        self._prefix = f"{uuid.uuid4().hex}/"

    def step(self):
        key, sent = f"{self._prefix}{time.monotonic_ns()}", time.monotonic()
        with suppress(OSError, HTTPException):
            reply = self._agent.consul.request("PUT", f"/v1/kv/{key}", b"x" * 100, timeout=self._timeout)
            if reply.status == 200 and reply.json:
                self.writes.append(Write(key, sent, time.monotonic()))
        time.sleep(self._pause)

    def first_sent_after(self, moment):
        """Waits for it to be acknowledged."""
        return eventually(lambda: [each for each in self.writes if each.sent > moment], PATIENCE_SECONDS)[0]

    def lost(self, agent):
        keys = {each.key for each in list(self.writes)}
        return keys - set(insist(agent.consul, "GET", f"/v1/kv/{self._prefix}?keys").json)


class Watcher:
    """Follows a service with blocking queries, as a load balancer does."""

    def __init__(self, agent, service="web", query=""):
        self.answers = []  # The index, and the ids of the instances.
        self._agent, self._path = agent, f"/v1/service/{service}?wait=200ms&{query}"

    def step(self):
        index = self.answers[-1][0] if self.answers else 0
        with suppress(OSError, HTTPException):
            reply = self._agent.api.request("GET", f"{self._path}&index={index}", timeout=10)
            if reply.status == 200:
                self.answers.append((reply.index, frozenset(each["ID"] for each in reply.json)))
                return
        time.sleep(0.05)

    def wait_for_another_answer(self):
        count = len(self.answers)
        eventually(lambda: len(self.answers) > count + 1, PATIENCE_SECONDS)  # One may have been on its way.

    @property
    def indexes(self):
        return [index for index, _ in self.answers]

    @property
    def disturbed(self):
        """The instances that some answer had and another lacked."""
        sets = [ids for _, ids in self.answers]
        return frozenset.union(*sets) - frozenset.intersection(*sets)


@contextmanager
def at_work(*clients):
    is_over = threading.Event()

    def work(client):
        while not is_over.is_set():
            client.step()

    with ThreadPoolExecutor(len(clients)) as pool:
        futures = [pool.submit(work, client) for client in clients]
        try:
            yield
        finally:
            is_over.set()
    for future in futures:
        future.result()
