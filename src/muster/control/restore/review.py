"""What would change if the hold were lifted now, by the scheduler's own dry run."""

import hashlib
import sys
from collections import Counter
from collections.abc import Generator, Iterator

import msgspec
from msgspec import Struct

from muster.control.restore.confirmation import concerned_jobs, held_restore
from muster.model.evaluation import new_evaluation
from muster.model.job import Job
from muster.model.launch import next_launch
from muster.model.moment import Moment
from muster.model.node import Node
from muster.scheduler.evaluate import CHANGES_PER_PASS
from muster.scheduler.reconcile import Reconciliation
from muster.state.state import State


class JobOutlook(Struct, kw_only=True, rename="pascal"):
    """Each number counts allocations."""

    namespace: str
    job: str
    is_registered: bool
    stop: int = 0
    start: int = 0
    replace: int = 0
    update_in_place: int = 0
    drain: int = 0
    evict: int = 0  # Of other jobs, to make room.
    launches: bool = False
    adopted: int = 0  # Only those that are live.


class AbsentNode(Struct, frozen=True, kw_only=True, rename="pascal"):
    id: str = msgspec.field(name="ID")
    name: str
    status: str
    allocations: int


class Review:
    """The state may change between two steps."""

    def __init__(self, state: State, moment: Moment) -> None:
        self._state = state
        self._moment = moment
        self.restore = held_restore(state)
        self._versions: list[int] = []
        self.jobs: list[JobOutlook] = []
        self.absent_nodes: list[AbsentNode] = []

    @property
    def id(self) -> str:
        """Changes with anything that the operator is shown, and with the versions that would be run."""
        shown = (self.restore.index, self.jobs, self._versions, self.absent_nodes)
        return hashlib.sha256(msgspec.json.encode(shown)).hexdigest()[:8]

    def steps(self) -> Iterator[None]:
        for node in sorted(self._state.nodes, key=lambda each: (each.profile.name, each.key)):
            self._note_if_absent(node)
            yield
        for job in concerned_jobs(self._state):
            if job:
                yield from self._look_at(job)
            yield

    def _note_if_absent(self, node: Node) -> None:
        live = sum(each.is_live for each in self._state.allocations.by("node", node.key))
        if node.is_unheard if node.status == "ready" else live:
            absent = AbsentNode(id=node.key, name=node.profile.name, status=node.status, allocations=live)
            self.absent_nodes.append(absent)

    def _dry_run(self, version: Job) -> Generator[None, None, Reconciliation]:
        """If the job or the nodes change under it, it starts again, and at last does not pause."""
        state, moment, key = self._state, self._moment, version.key
        for budget in (CHANGES_PER_PASS, CHANGES_PER_PASS, sys.maxsize):
            job, nodes_index = state.job(key), state.nodes.index
            evaluation = new_evaluation(version, "job-register", moment)
            run = Reconciliation(state, state.jobs.get(key), job, evaluation, moment)
            while state.job(key) is job and state.nodes.index == nodes_index:
                if run.advance(budget):
                    return run
                yield
        raise AssertionError("a run without a budget ends at once")

    def _look_at(self, version: Job) -> Iterator[None]:
        state, moment, key = self._state, self._moment, version.key
        run = yield from self._dry_run(version)
        entry, job = state.jobs.get(key), run.job
        planned = sum(run.plan.updates.values(), Counter[str]())
        live = [each for each in state.allocations.by("job", key) if each.is_live]
        due = next_launch(job.periodic, entry.launch_time) if entry and job and job.periodic else None
        unchanged = JobOutlook(namespace=key[0], job=key[1], is_registered=job is not None)
        outlook = msgspec.structs.replace(
            unchanged,
            stop=planned["stop"],
            start=planned["place"] + planned["canary"],
            replace=run.plan.outdated,
            update_in_place=planned["in_place"],
            drain=sum(each.must_move or state.nodes[each.node_id].is_draining for each in live),
            evict=len(run.plan.preempted),
            launches=due is not None and due <= moment.time and not version.stop,
            adopted=sum(each.is_adopted for each in live),
        )
        if outlook != unchanged:
            self.jobs.append(outlook)
            self._versions.append(job.job_modify_index if job else 0)
