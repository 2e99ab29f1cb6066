"""An event of Nomad's stream. It holds frozen records, and is encoded only if somebody reads it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from muster.model.evaluation import Evaluation
from muster.model.instance import Instance
from muster.model.job import Job
from muster.model.node import Node
from muster.wire.allocation import Placed, allocation_without_job
from muster.wire.evaluation import evaluation_to_wire
from muster.wire.job import job_to_wire
from muster.wire.node import node_to_wire
from muster.wire.service import instance_to_wire

STREAM_TOPIC = "Stream"  # Muster's own, which every reader gets.
TYPICAL_EVENT_BYTES = 1000


@dataclass(slots=True)
class Event:
    topic: str
    type: str
    key: str
    namespace: str  # "" for what belongs to none.
    filter_keys: tuple[str, ...]  # What else a reader may ask for it by.
    index: int
    payload: Callable[[], dict[str, Any]]
    size: int = TYPICAL_EVENT_BYTES  # Roughly.
    encoded: bytes = b""

    def encode(self) -> bytes:
        """Once, for all readers."""
        self.encoded = self.encoded or msgspec.json.encode(
            {
                "Topic": self.topic,
                "Type": self.type,
                "Key": self.key,
                "Namespace": self.namespace,
                "FilterKeys": self.filter_keys or None,
                "Index": self.index,
                "Payload": self.payload(),
            }
        )
        return self.encoded


def job_event(job: Job, status: str, modify_index: int, *, since: int, index: int) -> Event:
    """Here and below, `since` is the first index of the changes that the event sums up."""

    def payload() -> dict[str, Any]:
        return {"Job": job_to_wire(job, status=status, modify_index=modify_index)}

    kind = "JobDeregistered" if job.stop else "JobRegistered"
    if job.job_modify_index < since:
        kind = "AllocationUpdated"  # Only its status changed. Nomad names such an event after the cause.
    return Event("Job", kind, job.id, job.namespace, (), index, payload, _job_size(job))


def purged_job_event(job: Job, *, index: int) -> Event:
    def payload() -> dict[str, Any]:
        return {"Job": job_to_wire(job, status="dead", modify_index=index), "Deleted": True}

    return Event("Job", "JobDeregistered", job.id, job.namespace, (), index, payload, _job_size(job))


def allocation_event(row: Placed, *, since: int, index: int) -> Event:
    assignment = row.allocation.assignment
    return Event(
        "Allocation",
        "PlanResult" if row.allocation.assignment_index >= since else "AllocationUpdated",
        assignment.id,
        assignment.namespace,
        (assignment.job_id, ""),  # The second is its deployment.
        index,
        lambda: {"Allocation": allocation_without_job(row)},
    )


def evaluation_event(evaluation: Evaluation, *, index: int) -> Event:
    return Event(
        "Evaluation",
        "EvaluationUpdated",
        evaluation.id,
        evaluation.namespace,
        (evaluation.job_id, ""),
        index,
        lambda: {"Evaluation": evaluation_to_wire(evaluation)},
    )


def node_event(node: Node, *, index: int, is_gone: bool = False) -> Event:
    kind = "NodeRegistration" if node.status == "ready" else "NodeStreamEvent"
    return Event(
        "Node",
        "NodeDeregistration" if is_gone else kind,
        node.key,
        "",
        (),
        index,
        lambda: {"Node": node_to_wire(node)},
    )


def service_event(instance: Instance, *, index: int, is_gone: bool = False) -> Event:
    entry = instance.entry
    return Event(
        "Service",
        "ServiceDeregistration" if is_gone else "ServiceRegistration",
        entry.id,
        instance.namespace,
        (entry.job_id, entry.name),
        index,
        lambda: {"Service": instance_to_wire(instance, index, with_state=False)},
        # It keeps the whole instance alive.
        TYPICAL_EVENT_BYTES + len(msgspec.json.encode(instance.consul or entry)),
    )


def loss_event(reason: str, *, index: int) -> Event:
    return Event(STREAM_TOPIC, "EventsLost", "", "", (), index, lambda: {"Reason": reason})


def _job_size(job: Job) -> int:
    return TYPICAL_EVENT_BYTES + len(msgspec.json.encode(job))
