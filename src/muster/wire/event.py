"""An event of Nomad's stream. It holds frozen records, and is encoded only if somebody reads it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from muster.model.deployment import Deployment
from muster.model.evaluation import Evaluation
from muster.model.instance import Instance
from muster.model.job import Job
from muster.model.job_entry import JobEntry
from muster.model.node import Node
from muster.model.node_pool import NodePool
from muster.wire.allocation import allocation_without_job
from muster.wire.deployment import deployment_to_wire
from muster.wire.evaluation import evaluation_to_wire
from muster.wire.job import job_to_wire, stored_job_to_wire
from muster.wire.node import node_to_wire
from muster.wire.node_pool import node_pool_to_wire
from muster.wire.placed import Placed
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


def job_event(job: Job, entry: JobEntry, status: str, *, since: int, index: int) -> Event:
    """Here and below, `since` is the first index of the changes that the event sums up."""

    def payload() -> dict[str, Any]:
        return {"Job": stored_job_to_wire(job, entry, status)}

    kind = "JobDeregistered" if job.stop else "JobRegistered"
    if job.job_modify_index < since:
        kind = "AllocationUpdated"  # Only its status changed. Nomad names such an event after the cause.
    return Event("Job", kind, job.id, job.namespace, (), index, payload, _job_size(job))


def purged_job_event(job: Job, *, index: int) -> Event:
    def payload() -> dict[str, Any]:
        return {"Job": job_to_wire(job, status="dead", modify_index=index), "Deleted": True}

    return Event("Job", "JobDeregistered", job.id, job.namespace, (), index, payload, _job_size(job))


def allocation_event(row: Placed, *, since: int, index: int) -> Event:
    assignment, trial = row.allocation.assignment, row.allocation.trial
    return Event(
        "Allocation",
        "PlanResult" if row.allocation.assignment_index >= since else "AllocationUpdated",
        assignment.id,
        assignment.namespace,
        (assignment.job_id, trial.deployment_id if trial else ""),
        index,
        lambda: {"Allocation": allocation_without_job(row)},
    )


def evaluation_event(evaluation: Evaluation, *, index: int) -> Event:
    return Event(
        "Evaluation",
        "EvaluationUpdated",
        evaluation.id,
        evaluation.namespace,
        (evaluation.job_id, evaluation.deployment_id),
        index,
        lambda: {"Evaluation": evaluation_to_wire(evaluation)},
    )


def deployment_events(deployment: Deployment, before: Deployment | None, *, index: int) -> list[Event]:
    """One for each kind of change since `before`: a promotion is often stored with the end that it brings."""
    return [
        Event(
            "Deployment",
            kind,
            deployment.id,
            deployment.namespace,
            (deployment.job_id,),
            index,
            lambda: {"Deployment": deployment_to_wire(deployment)},
        )
        for kind in _deployment_changes(deployment, before)
    ]


def node_pool_event(pool: NodePool, *, index: int, is_gone: bool = False) -> Event:
    kind = "NodePoolDeleted" if is_gone else "NodePoolUpserted"
    return Event("NodePool", kind, pool.name, "", (), index, lambda: {"NodePool": node_pool_to_wire(pool)})


def node_event(node: Node, before: Node | None, *, index: int, is_gone: bool = False) -> Event:
    kind = "NodeRegistration" if node.status == "ready" else "NodeStreamEvent"
    if before and before.drain != node.drain:
        kind = "NodeDrain"
    elif before and before.is_eligible != node.is_eligible:
        kind = "NodeEligibility"
    return Event(
        "Node",
        "NodeDeregistration" if is_gone or node.is_purged else kind,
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


def _deployment_changes(deployment: Deployment, before: Deployment | None) -> list[str]:
    if before is None:
        return ["PlanResult" if deployment.is_active else "DeploymentStatusUpdate"]
    pairs = [(before.groups[name], group) for name, group in deployment.groups.items()]
    has_changed = {
        "DeploymentAllocHealth": any((a.healthy, a.unhealthy) != (b.healthy, b.unhealthy) for a, b in pairs),
        "DeploymentPromotion": any(a.promoted != b.promoted for a, b in pairs),
        "DeploymentStatusUpdate": before.status != deployment.status,
    }
    return [kind for kind, is_so in has_changed.items() if is_so] or ["PlanResult"]


def _job_size(job: Job) -> int:
    return TYPICAL_EVENT_BYTES + len(msgspec.json.encode(job))
