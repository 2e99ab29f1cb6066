"""Says which filter removed how many nodes. A node counts for the first that removes it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from muster.model.job import Group, Job
from muster.model.placement import PlacementFailure
from muster.scheduler.placement.demand import Demand
from muster.scheduler.placement.distinct import distinct_rules
from muster.scheduler.placement.filters import by_value, filters, in_datacenters, in_pool
from muster.scheduler.placement.outlook import Outlook
from muster.state.census import Census
from muster.state.node_sets import NodeSet, members, without

_NODES_ASKED_ONE_BY_ONE = 64
_MAX_REASON_CHARACTERS = 1000


def explain_failure(
    outlook: Outlook, job: Job, group: Group, among: NodeSet, slot: int | None = None
) -> PlacementFailure:
    census = outlook.census
    ready = census.ready & in_pool(census, job)
    available = ready & in_datacenters(census, job)
    tried = available & among
    filtered, suitable = _sift(tried, filters(census, job, group, slot=slot))
    crowded = (rule.reasons(outlook, suitable) for rule in distinct_rules(job, group))
    too_close, allowed = _sift(suitable, chain.from_iterable(crowded))
    exhausted, roomy = _sift(allowed, _shortages(outlook, Demand(group), allowed))
    named = {datacenter: 0 for datacenter in job.datacenters if "*" not in datacenter}
    return PlacementFailure(
        pool=job.node_pool,
        ready=ready.bit_count(),
        available=named | _count_by(census, "${node.datacenter}", available),
        filtered=filtered | too_close,
        exhausted=exhausted,
        filtered_classes=_count_by(census, "${node.class}", without(tried, allowed)),
        exhausted_classes=_count_by(census, "${node.class}", without(allowed, roomy)),
        wanted={
            task.name: (
                task.resources.cpu * ("cpu" in exhausted),
                task.resources.memory_mb * ("memory" in exhausted),
            )
            for task in (group.tasks if exhausted else ())
        },
    )


def _sift(nodes: NodeSet, reasons: Iterable[tuple[str, NodeSet]]) -> tuple[dict[str, int], NodeSet]:
    """How many nodes each reason removes, and the nodes that are left."""
    counts = Counter[str]()
    for reason, removed in reasons:
        if both := nodes & removed:
            counts[reason[:_MAX_REASON_CHARACTERS]] += both.bit_count()
            nodes ^= both
    return dict(counts), nodes


def _shortages(outlook: Outlook, demand: Demand, nodes: NodeSet) -> Iterator[tuple[str, NodeSet]]:
    untouched = without(nodes, outlook.touched)
    for dimension, enough in demand.gauged(outlook.census):
        yield dimension, without(untouched, enough)
        untouched &= enough
    if untouched.bit_count() > _NODES_ASKED_ONE_BY_ONE:
        surveyed = demand.shortages(outlook.census).sets
        yield from ((shortage, each & untouched) for shortage, each in surveyed.items() if shortage)
        untouched = 0
    for room in map(outlook.room, members(untouched | nodes & outlook.touched)):
        if shortage := demand.shortage(room):
            yield shortage, room.bit


def _count_by(census: Census, target: str, nodes: NodeSet) -> dict[str, int]:
    sets = by_value(census, target).sets.items() if nodes else ()
    return {value: both.bit_count() for value, each in sets if value and (both := each & nodes)}
