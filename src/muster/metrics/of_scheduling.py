"""The leader's series about evaluations and jobs, under Nomad's names.

The state may change between two rows, so each loop is over a copy.
"""

from collections import Counter
from collections.abc import Collection, Iterator

from muster.control.job_status import job_status
from muster.metrics.series import Metric, Row, job_labels
from muster.model.evaluation import Evaluation
from muster.model.job import JobKey
from muster.state.state import State
from muster.wire.job_summary import summary_to_wire

_STAGES = {
    "ready": "that wait for the scheduler, one for each job",
    "unacked": "that the scheduler has begun",
    "pending": "that wait behind another of their job",
    "waiting": "whose time has not come",
}
_JOB_TYPES = ("service", "batch", "system", "sysbatch")
_TOTALS = {
    stage: Metric(f"nomad.nomad.broker.total_{stage}", f"Evaluations {meaning}.")
    for stage, meaning in _STAGES.items()
}
_BY_TYPE = {
    (kind, stage): Metric(
        f"nomad.nomad.broker.{kind}.{stage}", f"Evaluations of {kind} jobs {_STAGES[stage]}."
    )
    for kind in _JOB_TYPES
    for stage in ("ready", "unacked")
}
_BLOCKED = Metric("nomad.nomad.blocked_evals.total_blocked", "Evaluations that wait for room.")
_CPU = Metric("nomad.nomad.blocked_evals.cpu", "The MHz that are wanted where CPU ran out.")
_MEMORY = Metric("nomad.nomad.blocked_evals.memory", "The MB that are wanted where memory ran out.")
_JOB_CPU = Metric("nomad.nomad.blocked_evals.job.cpu", "The MHz that a job waits for.")
_JOB_MEMORY = Metric("nomad.nomad.blocked_evals.job.memory", "The MB that a job waits for.")
_STATUSES = {
    status: Metric(f"nomad.nomad.job_status.{status}", f"Jobs that are {status}.")
    for status in ("pending", "running", "dead")
}
_SUMMARY = {
    key: Metric(f"nomad.nomad.job_summary.{key.lower()}", f"A group's allocations that are {key.lower()}.")
    for key in ("Queued", "Starting", "Running", "Complete", "Failed", "Lost", "Unknown")
}


def broker_rows(state: State, begun: Collection[str], now: int) -> Iterator[Row]:
    """`begun` has the ids of the evaluations that the scheduler is at work on."""
    at_work = [each for key in begun if (each := state.evaluations.get(key)) and each.is_open]
    counts = Counter((each.job_type, "unacked") for each in at_work)
    taken, begun = {each.job_key for each in at_work}, set(begun)
    for evaluation in list(state.evaluations.by("status", "pending")):
        if evaluation.id not in begun:
            counts[evaluation.job_type, _stage(evaluation, taken, now)] += 1
        yield Row()
    yield Row(
        {}, [(each, sum(counts[kind, stage] for kind in _JOB_TYPES)) for stage, each in _TOTALS.items()]
    )
    yield Row({}, [(each, counts[key]) for key, each in _BY_TYPE.items()])


def _stage(evaluation: Evaluation, taken: set[JobKey], now: int) -> str:
    if evaluation.wait_until > now:
        return "waiting"
    if evaluation.job_key in taken:
        return "pending"
    taken.add(evaluation.job_key)
    return "ready"


def blocked_rows(state: State) -> Iterator[Row]:
    blocked = list(state.evaluations.by("status", "blocked"))
    yield Row({}, [(_BLOCKED, len(blocked))])
    by_place: dict[tuple[str, str, str], tuple[int, int]] = {}
    for evaluation in {each.job_key: each for each in blocked}.values():
        failures = evaluation.failures.values()
        wanted = [(each.unplaced, *size) for each in failures for size in each.wanted.values()]
        cpu, memory = sum(count * mhz for count, mhz, _ in wanted), sum(count * mb for count, _, mb in wanted)
        places = (
            (datacenter, node_class, each.pool)
            for each in failures
            for datacenter in each.available
            for node_class in each.exhausted_classes or [""]
        )
        for place in dict.fromkeys(places):
            other_cpu, other_memory = by_place.get(place, (0, 0))
            by_place[place] = (other_cpu + cpu, other_memory + memory)
        labels = {"namespace": evaluation.namespace, "job": evaluation.job_id}
        yield Row(labels, [(_JOB_CPU, cpu), (_JOB_MEMORY, memory)], evaluation.namespace)
    for place, (cpu, memory) in by_place.items():
        labels = dict(zip(("datacenter", "node_class", "node_pool"), place, strict=True))
        yield Row(labels, [(_CPU, cpu), (_MEMORY, memory)])


def job_rows(state: State, *, with_dispatched: bool) -> Iterator[Row]:
    statuses = Counter[str]()
    for entry in list(state.jobs):
        if job := state.job(entry.key):
            statuses[job_status(state, job)] += 1
            if with_dispatched or not job.dispatched:
                for group, counts in summary_to_wire(state, job)["Summary"].items():
                    values = [(metric, counts[key]) for key, metric in _SUMMARY.items()]
                    yield Row(job_labels(job, group), values, job.namespace)
        yield Row()
    yield Row({}, [(metric, statuses[status]) for status, metric in _STATUSES.items()])
