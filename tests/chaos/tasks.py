"""Follows every task by its pid, and requires an order for each one that ends."""

import math
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from tests.chaos.census import Census, is_alive

NONE_RUNS_TWICE = "no allocation runs twice"
NONE_STOPS_UNORDERED = "no healthy task is stopped without an order"
NO_ENDLESS_RESTARTS = "no task restarts more often than it was told to"


@dataclass
class Permit:
    """Lets the tasks that it covers end, until the cluster has next settled."""

    reason: str
    covers: Callable
    stops: float = math.inf
    restarts: int = 0  # Of each allocation that it covers.


class Tasks:
    def __init__(self, journal, cluster):
        self._journal = journal
        self._census = Census("TEST_CLUSTER", cluster.environment["TEST_CLUSTER"])
        self._lock = threading.Lock()
        self._permits = [Permit("the start", lambda task: True, restarts=10)]
        self._seen = set()  # Allocations.
        self._restarts = Counter()  # By allocation, since the cluster last settled.
        self.running = set()

    def permit(self, reason, covers, **limits):
        """Call it before the order is sent."""
        permit = Permit(reason, covers, **limits)
        with self._lock:
            self._permits.append(permit)
        return permit

    def withdraw(self, permit):
        """Its order was refused."""
        with self._lock:
            self._permits.remove(permit)

    def forget_permits(self):
        with self._lock:
            self._permits.clear()
            self._restarts.clear()

    def of(self, job):
        return sorted((task for task in self.running if task.job == job), key=lambda task: task.pid)

    def look(self):
        with self._lock:
            before, self.running = self.running, self._census.take()
            for task in before - self.running:
                self._judge_end(task)
            for task in self.running - before:
                self._judge_start(task)
            return self.running

    def _judge_end(self, task):
        usable = [each for each in self._permits if each.stops > 0 and each.covers(task)]
        if not usable:
            self._journal.fail(NONE_STOPS_UNORDERED, f"{task} has ended")
            return
        permit = max(usable, key=lambda each: (each.stops == math.inf, each.restarts))
        permit.stops -= 1
        self._journal.note(f"  {task} ended, after {permit.reason}")
        self._journal.count("tasks ended on an order")

    def _judge_start(self, task):
        self._journal.note(f"  {task} started")
        self._journal.count("tasks started")
        for other in self.running - {task}:
            if other.allocation == task.allocation and is_alive(other.pid) and is_alive(task.pid):
                self._journal.fail(NONE_RUNS_TWICE, f"{task} runs beside {other}")
        if task.allocation in self._seen:
            self._restarts[task.allocation] += 1
            allowed = sum(each.restarts for each in self._permits if each.covers(task))
            if self._restarts[task.allocation] > allowed:
                self._journal.fail(NO_ENDLESS_RESTARTS, f"{task} is one more than the {allowed} allowed")
        self._seen.add(task.allocation)
