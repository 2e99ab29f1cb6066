"""The server's decisions on a state in memory, with a clock that the test sets."""

import random
import sys

from msgspec.structs import replace

from muster.control.allocations import accept_reports
from muster.control.cluster import found_cluster
from muster.control.deployments import DEPLOYMENTS
from muster.control.jobs import register_job
from muster.control.nodes import admit_node
from muster.control.sweep import Sweep
from muster.jobspec.admit import admit_job
from muster.model.moment import Moment
from muster.model.node import Capacity, NodeProfile
from muster.model.report import Report, TaskReport
from muster.model.retention import RecordCaps, RecordRetention
from muster.scheduler.evaluate import Scheduler
from muster.server.records import from_rows, to_rows
from muster.state.catalog_index import CatalogIndex
from muster.state.changes import Changes
from muster.state.state import State


def profile(name="n1", memory_mb=1000, **fields):
    defaults = {"datacenter": "dc1", "address": "192.0.2.1", "drivers": ("raw_exec",)}
    capacity = Capacity(cpu=10_000, memory_mb=memory_mb, disk_mb=1_000_000)
    return NodeProfile(id=name, name=name, region="global", capacity=capacity, **(defaults | fields))


def collect_jobs(state, moment, keys, force):
    """A whole sweep of a few jobs in one decision."""
    sweep = Sweep(state, moment, RecordRetention(), RecordCaps(), force=force, keys=keys)
    return sweep.advance(moment, sys.maxsize)


class World:
    def __init__(self, *profiles):
        self.state = State()
        self.shown = State()  # As the committer's, it is one commit behind while the catalog prepares.
        self.catalog = CatalogIndex(self.shown)
        self.time = 10**18
        self.random = random.Random(0)
        self.sequence = 0
        self.scheduler = Scheduler()
        self.after_commit = lambda: None
        self.decide(found_cluster)
        for each in profiles:
            self.connect(each)

    def next_moment(self):
        return Moment(index=self.state.index + 1, time=self.time, random=self.random)

    def derived_from(self, changes, update):
        """What is written with a decision's changes."""
        return Changes(update.marks)

    def decide(self, decision, **arguments):
        moment = self.next_moment()
        changes = decision(self.state, moment, **arguments)
        if changes:
            self.state.apply(changes, moment.index)
            update = self.catalog.prepare(self.state, [changes])
            self.state.apply(derived := self.derived_from(changes, update), moment.index)
            for each in (changes, derived):
                self.shown.apply(each, moment.index)
            self.catalog.apply(update)
            self.last_commit = [changes, derived]
            self.after_commit()
        return changes

    def connect(self, node, incarnation=1, reports=None, secret="s", connected=()):
        if reports is None:
            reports = [each.report for each in self.state.allocations.by("node", node.id) if each.report]
        return self.decide(
            admit_node,
            profile=node,
            secret=secret,
            incarnation=incarnation,
            reports=reports,
            connected=connected,
        )

    def run(self, document):
        self.decide(register_job, job=admit_job(document).job)
        self.schedule()

    def schedule(self, budget=500):
        """Until nothing is due, and the blocked evaluations have nothing more to do."""
        while True:
            index = self.state.index
            for key in [each.id for each in self.state.evaluations if each.wait_until <= self.time]:
                while self.state.evaluations[key].is_open:
                    self.decide(self.scheduler.advance, evaluation_id=key, budget=budget)
                    if not self.scheduler.is_at_work(self.state.evaluations[key]):
                        break
            if index == self.state.index:
                return

    def attend(self, agenda=DEPLOYMENTS, works_since=0):
        """Review every subject and schedule, until that changes nothing."""

        def review(state, moment, subject):
            return agenda.review(state, replace(moment, works_since=works_since), subject).changes

        while True:
            index = self.state.index
            for subject in list(agenda.subjects(self.state)):
                self.decide(review, subject=subject)
            self.schedule()
            if index == self.state.index:
                return

    def report_of(self, allocation, status="running", **task_fields):
        self.sequence += 1
        state = {"running": "running", "pending": "pending"}.get(status, "dead")
        task = TaskReport(
            state=state, failed=status == "failed", started_at=int(status != "pending"), **task_fields
        )
        names = [spec.name for spec in self.state.running_group(allocation).tasks]
        return Report(
            allocation_id=allocation.key,
            incarnation=1,
            sequence=self.sequence,
            job_index=allocation.assignment.job_index,
            status=status,
            tasks=dict.fromkeys(names, task),
        )

    def report(self, allocation, status="running", **task_fields):
        reports = [self.report_of(allocation, status, **task_fields)]
        return self.decide(accept_reports, node_id=allocation.node_id, reports=reports)

    def live(self):
        return sorted(
            (each for each in self.state.allocations if each.is_live), key=lambda each: each.assignment.name
        )


def reloaded(state):
    fresh = State()
    everything = Changes(list(state.records()))
    fresh.apply(from_rows(fresh, to_rows(state, [everything])), state.index)
    return fresh
