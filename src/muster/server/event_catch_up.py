"""For a reader whose index is older than the buffer: what has changed since then, as it stands now."""

from collections.abc import Iterator
from operator import attrgetter

from muster.control.job_status import job_status
from muster.model.instance import ServiceMark
from muster.state.catalog_index import CatalogIndex
from muster.state.state import State
from muster.wire.event import (
    Event,
    allocation_event,
    deployment_events,
    evaluation_event,
    job_event,
    node_event,
    node_pool_event,
    service_event,
)
from muster.wire.event_topics import Interest
from muster.wire.placed import AllocationLinks


def changed_since(state: State, catalog: CatalogIndex, interest: Interest, since: int) -> list[Event]:
    """Each at the index of its last change, oldest first, so that a reader can resume from any of them."""
    events = _events(state, catalog, interest, since)
    return sorted(filter(interest.in_event, events), key=attrgetter("index"))


def may_have_missed(state: State, interest: Interest, since: int) -> bool:
    """What was deleted has left only its index behind."""
    # A job's status comes from its allocations and evaluations.
    indexes = {
        "Allocation": state.allocations.index,
        "Evaluation": state.evaluations.index,
        "Job": max(state.jobs.index, state.allocations.index, state.evaluations.index),
        "Deployment": state.deployments.index,
        "Node": state.nodes.index,
        "NodePool": state.node_pools.index,
        "Service": max(
            [state.cluster.service_index_floor, *(mark.indexes["listed"] for mark in _marks(state, interest))]
        ),
    }
    return any(index >= since for topic, index in indexes.items() if interest.in_topic(topic))


def _events(state: State, catalog: CatalogIndex, interest: Interest, since: int) -> Iterator[Event]:
    for entry in state.jobs if interest.in_topic("Job") else ():
        inputs = [*state.allocations.by("job", entry.key), *state.evaluations.by("job", entry.key)]
        index = max([entry.modify_index, *map(attrgetter("modify_index"), inputs)])
        if index >= since and (job := state.job(entry.key)):
            yield job_event(job, entry, job_status(state, job), since=since, index=index)
    for evaluation in state.evaluations if interest.in_topic("Evaluation") else ():
        if evaluation.modify_index >= since:
            yield evaluation_event(evaluation, index=evaluation.modify_index)
    links = AllocationLinks(state)
    for allocation in state.allocations if interest.in_topic("Allocation") else ():
        if (index := allocation.modify_index) >= since:
            yield allocation_event(links.placed(allocation), since=index, index=index)
    for node in state.nodes if interest.in_topic("Node") else ():
        if node.modify_index >= since:
            yield node_event(node, None, index=node.modify_index)
    for pool in state.node_pools if interest.in_topic("NodePool") else ():
        if pool.modify_index >= since:
            yield node_pool_event(pool, index=pool.modify_index)
    for deployment in state.deployments if interest.in_topic("Deployment") else ():
        if deployment.modify_index >= since:
            yield from deployment_events(deployment, None, index=deployment.modify_index)
    for mark in _marks(state, interest) if interest.in_topic("Service") else ():
        if (index := mark.indexes["listed"]) >= since:
            yield from (service_event(each, index=index) for each in catalog.instances(mark.key, "listed"))


def _marks(state: State, interest: Interest) -> Iterator[ServiceMark]:
    return (mark for mark in state.service_marks if mark.namespace and interest.in_namespace(mark.namespace))
