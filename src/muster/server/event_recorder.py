"""Turns writes into events: one for each record that they changed, as that record then stands."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse

from muster.control.job_status import job_status
from muster.model.allocation import Allocation
from muster.model.deployment import Deployment
from muster.model.evaluation import Evaluation
from muster.model.instance import Instance, ServiceKey, ServiceMark
from muster.model.job import Job, JobKey
from muster.model.job_entry import JobEntry
from muster.model.node import Node
from muster.model.node_pool import NodePool
from muster.state.catalog_index import CatalogIndex
from muster.state.changes import Changes
from muster.state.state import State
from muster.wire.event import (
    Event,
    allocation_event,
    deployment_events,
    evaluation_event,
    job_event,
    node_event,
    node_pool_event,
    purged_job_event,
    service_event,
)
from muster.wire.placed import AllocationLinks

# An instance that did not change is the same object, so a large service needs no comparing of fields.
_ByIdentity = dict[int, Instance]


class EventRecorder:
    """Remembers what is derived, and what an event is named after, to see what changed."""

    def __init__(self, state: State, catalog: CatalogIndex) -> None:
        self._state = state
        self._catalog = catalog
        self._since = state.index + 1
        self.instances_compared = 0  # By the last `record`.
        jobs = filter(None, (state.job(entry.key) for entry in state.jobs))
        self._jobs: dict[JobKey, tuple[Job, str]] = {job.key: (job, job_status(state, job)) for job in jobs}
        self._nodes = {node.key: node for node in state.nodes}
        self._deployments = {each.key: each for each in state.deployments if each.is_active}
        self._listed: dict[ServiceKey, _ByIdentity] = {
            mark.key: self._instances(mark.key) for mark in state.service_marks if mark.namespace
        }

    def record(self, written: Sequence[Changes]) -> list[Event]:
        """`written` is all that has been committed since the last call."""
        state, index = self._state, self._state.index
        links = AllocationLinks(state)
        jobs: dict[JobKey, None] = {}
        services: dict[ServiceKey, None] = {}
        nodes: dict[str, Node] = {}
        deployments: dict[str, None] = {}
        others: dict[tuple[type, str], Event] = {}
        for record in (record for changes in written for record in (*changes.put, *changes.delete)):
            match record:
                case Allocation():
                    jobs[record.assignment.job_key] = None
                    if state.allocations.get(record.key) is record:
                        row = links.placed(record)
                        others[Allocation, record.key] = allocation_event(row, since=self._since, index=index)
                case Evaluation():
                    jobs[record.job_key] = None
                    if state.evaluations.get(record.key) is record:
                        others[Evaluation, record.key] = evaluation_event(record, index=index)
                case JobEntry():
                    jobs[record.key] = None
                case Node():
                    nodes[record.key] = record
                case Deployment():
                    deployments[record.key] = None
                case NodePool():
                    is_gone = record.key not in state.node_pools
                    others[NodePool, record.key] = node_pool_event(record, index=index, is_gone=is_gone)
                case ServiceMark() if record.namespace and record.indexes["listed"] >= self._since:
                    services[record.key] = None
        events = [
            *filter(None, map(self._job_event, jobs)),
            *map(self._node_event, nodes.values()),
            *(event for key in deployments for event in self._deployment_events(key)),
            *others.values(),
            *(event for key in services for event in self._service_events(key)),
        ]
        self._since = index + 1
        self.instances_compared = sum(len(self._listed.get(key, ())) for key in services)
        return events

    def _job_event(self, key: JobKey) -> Event | None:
        state = self._state
        job, before = state.job(key), self._jobs.pop(key, None)
        if job is None:
            return purged_job_event(before[0], index=state.index) if before else None
        status = job_status(state, job)
        self._jobs[key] = (job, status)
        if before and before[0] is job and before[1] == status:
            return None
        return job_event(job, state.jobs[key], status, since=self._since, index=state.index)

    def _node_event(self, node: Node) -> Event:
        before, is_gone = self._nodes.pop(node.key, None), node.key not in self._state.nodes
        if not is_gone:
            self._nodes[node.key] = node
        return node_event(node, before, index=self._state.index, is_gone=is_gone)

    def _deployment_events(self, key: str) -> list[Event]:
        before, deployment = self._deployments.pop(key, None), self._state.deployments.get(key)
        if deployment and deployment.is_active:
            self._deployments[key] = deployment
        return deployment_events(deployment, before, index=self._state.index) if deployment else []

    def _service_events(self, key: ServiceKey) -> Iterator[Event]:
        before, after, index = self._listed.pop(key, {}), self._instances(key), self._state.index
        if after:
            self._listed[key] = after
        old, new = _only_in(before, after), _only_in(after, before)
        for slot in sorted(old.keys() - new.keys()):
            yield service_event(old[slot], index=index, is_gone=True)
        for slot, instance in new.items():
            if slot not in old or old[slot].entry != instance.entry:
                yield service_event(instance, index=index)

    def _instances(self, key: ServiceKey) -> _ByIdentity:
        instances = self._catalog.instances(key, "listed")
        return dict(zip(map(id, instances), instances, strict=True))


def _only_in(these: _ByIdentity, those: _ByIdentity) -> dict[tuple[str, str], Instance]:
    instances = map(these.__getitem__, filterfalse(those.__contains__, these))
    return {_slot(each): each for each in instances}


def _slot(instance: Instance) -> tuple[str, str]:
    """An outside service's id is unique only on its host."""
    is_outside = not instance.entry.allocation_id
    return (instance.entry.id, instance.consul.place.name if is_outside and instance.consul else "")
