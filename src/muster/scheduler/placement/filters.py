"""Where a group may run, whatever else runs anywhere."""

from collections.abc import Iterator
from functools import partial
from operator import attrgetter

from muster.model.job import Group, Job
from muster.model.node import NodeProfile
from muster.model.node_pool import ALL
from muster.model.node_variables import target_reader
from muster.model.placement import Affinity, Constraint
from muster.scheduler.placement.operators import DISTINCT, EQUAL, UNEQUAL, holds
from muster.scheduler.placement.ports import missing_network
from muster.state.census import Census
from muster.state.node_sets import NodeSet, without
from muster.state.partition import Partition


def suitable_nodes(census: Census, job: Job, group: Group) -> NodeSet:
    nodes = in_pool(census, job) & in_datacenters(census, job)
    for _, removed in filters(census, job, group):
        nodes = without(nodes, removed)
    return nodes


def in_pool(census: Census, job: Job) -> NodeSet:
    if job.node_pool == ALL:
        return census.present
    return by_value(census, "${node.pool}").sets.get(job.node_pool, 0) & census.present


def in_datacenters(census: Census, job: Job) -> NodeSet:
    def is_named(datacenter: str | None) -> bool:
        return any(_matches_wildcards(pattern, datacenter or "") for pattern in job.datacenters)

    return by_value(census, "${node.datacenter}").where(job.datacenters, is_named)


def filters(census: Census, job: Job, group: Group) -> Iterator[tuple[str, NodeSet]]:
    """Each in Nomad's words, with the nodes that it removes."""
    yield from _constraints(census, job.constraints)
    drivers = frozenset(task.driver for task in group.tasks)
    by_drivers = census.by_profile(("drivers",), attrgetter("drivers"))
    yield "missing drivers", by_drivers.where(drivers, lambda present: not drivers.issubset(present))
    yield from _constraints(census, group.constraints)
    for task in group.tasks:
        yield from _constraints(census, task.constraints)
    named = (
        port
        for network in group.networks
        for port in (*network.reserved_ports, *network.dynamic_ports)
        if port.host_network != "default"
    )
    for port in named:
        lacks = census.by_profile(("network", port.host_network), partial(missing_network, port.host_network))
        yield from ((f'{lack} for port "{port.label}"', nodes) for lack, nodes in lacks.sets.items() if lack)


def by_value(census: Census, target: str) -> Partition[str | None]:
    return census.by_profile(target, target_reader(target))


def matching(census: Census, rule: Constraint | Affinity) -> NodeSet:
    """Each value that nodes have is judged once, however many nodes have it."""
    operand, left, right = rule.operand, rule.l_target, rule.r_target
    if right.startswith("${") and not left.startswith("${"):
        values = by_value(census, right)
        return values.where((left, operand, None), lambda value: holds(operand, left, value))
    if right.startswith("${"):
        read_left, read_right = target_reader(left), target_reader(right)

        def read_both(node: NodeProfile) -> tuple[str | None, str | None]:
            return read_left(node), read_right(node)

        pairs = census.by_profile(("pair", left, right), read_both)
        return pairs.where(operand, lambda pair: holds(operand, *pair))
    if not left.startswith("${"):
        return census.present if holds(operand, left, right) else 0
    values = by_value(census, left)
    if operand in EQUAL:
        return values.sets.get(right, 0)
    if operand in UNEQUAL:
        return without(census.present, values.sets.get(right, 0))
    return values.where((None, operand, right), lambda value: holds(operand, value, right))


def _constraints(census: Census, constraints: tuple[Constraint, ...]) -> Iterator[tuple[str, NodeSet]]:
    for each in constraints:
        if each.operand not in DISTINCT:
            words = f"{each.l_target} {each.operand} {each.r_target}"
            yield words, without(census.present, matching(census, each))


def _matches_wildcards(pattern: str, name: str) -> bool:
    if "*" not in pattern:
        return pattern == name
    start, *middle, end = pattern.split("*")
    position = len(start)
    for part in middle:
        if (position := name.find(part, position)) < 0:
            return False
        position += len(part)
    return name.startswith(start) and name[position:].endswith(end)
