"""The promise: an allocation's instances are a function of what its node reports.

Nothing registers or deregisters a workload, so there is no call that could be lost.
"""

from collections.abc import Iterator

from muster.catalog.condition import Condition, beside_parent, is_listed, observed_condition
from muster.catalog.declared import MAX_FILLED_IN_CHARACTERS, Declared, declared_services
from muster.catalog.endpoint import suspicion, workload_endpoint
from muster.catalog.hosts import HostView
from muster.catalog.location import why_nowhere
from muster.catalog.member import is_between_addresses, member_of
from muster.catalog.workload_entry import held_entry, workload_entry
from muster.model.allocation import Allocation
from muster.model.instance import Instance
from muster.model.job import Group
from muster.model.node import Node
from muster.model.report import Report
from muster.model.silence import Silence

_OVERFILLED = Condition(
    "failing", f"the values of its ${{...}} come to more than {MAX_FILLED_IN_CHARACTERS:,} characters"
)


def derive_instances(
    allocation: Allocation, group: Group, node: Node, host: HostView | None, silence: Silence | None
) -> Iterator[Instance]:
    """What is listed is running: there is no instance without a report of a task that has not ended.

    What is running is listed: each service of `group`, the version that the node says it runs, is looked at.
    """
    report = allocation.report
    if report is None or allocation.is_finished:
        return
    instance = None
    for declared in declared_services(group):
        parent = instance if declared.parent else None  # A sidecar comes right after its service.
        if instance := _instance(declared, allocation, report, node, host, silence, parent):
            yield instance


def _instance(
    declared: Declared,
    allocation: Allocation,
    report: Report,
    node: Node,
    host: HostView | None,
    silence: Silence | None,
    parent: Instance | None,
) -> Instance | None:
    condition = observed_condition(declared, report.tasks, report.checks)
    if condition is None:  # Its tasks have ended.
        return None
    member = member_of(allocation, report, declared, node)
    is_located = bool(member.address) and not is_between_addresses(declared, report)
    if overruling := _overruling(condition, declared, allocation, node, silence):
        condition = overruling
    elif condition.state == "ready":
        if declared.is_overfilled(report):
            condition = _OVERFILLED
        elif not is_located:
            condition = Condition("failing", why_nowhere(declared))
        elif host:
            condition = host.objection(member.id) or condition
    if parent:
        condition = beside_parent(
            condition, Condition(parent.state, parent.reason, parent.state == "suspect")
        )

    shown = held = None  # To Consul's face, and to templates if they must not see a restart.
    if host and is_located:
        aliased = parent.consul if parent else None
        shown = workload_entry(member, allocation, report, declared, condition, host, aliased)
    is_member = bool(member.address) and not condition.leaving
    if host and is_member and report.hides_a_restart:
        held = held_entry(member, allocation, report, declared, host, parent.held if parent else None)
    is_hidden = held and held.health != (shown and shown.health)
    return Instance(
        entry=member,
        namespace=allocation.assignment.namespace,
        create_index=allocation.create_index,
        state=condition.state,
        reason=condition.reason + ("; templates still see it as it was" if is_hidden else ""),
        is_listed=is_located and is_listed(declared, condition),
        is_member=is_member,
        is_proxy=parent is not None,
        consul=shown,
        held=held,
    )


def _overruling(
    reported: Condition, declared: Declared, allocation: Allocation, node: Node, silence: Silence | None
) -> Condition | None:
    """What the server knows, and a report that is late or the node's last cannot say."""
    if allocation.assignment.stop:
        reason = f"its allocation is being stopped: {allocation.assignment.stop_reason}"
        return Condition("draining", reason, leaving=True)
    if node.status == "down":
        return Condition("suspect", f'its node "{node.profile.name}" is {node.shown_status}', leaving=True)
    if node.is_unheard:
        reason = f'its node "{node.profile.name}" has not been heard since a snapshot was restored'
        return Condition("suspect", reason, leaving=True)
    if silence and reported.state != "draining":
        return suspicion(workload_endpoint(allocation, declared, node), node, silence)
    return None
