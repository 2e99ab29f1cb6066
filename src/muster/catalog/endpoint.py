"""Where the server may connect to see whether an instance is there, and what follows if it is not.

Only an instance with a TCP or HTTP check expects connections that say nothing. The address is always one of
its node's, so no job or registration can point the server at another machine.
"""

from collections.abc import Iterable

from muster.catalog.condition import Condition
from muster.catalog.declared import Declared
from muster.model.allocation import Allocation
from muster.model.entry import HealthCheck, Offer
from muster.model.interpolation import interpolate
from muster.model.node import Node
from muster.model.silence import Silence
from muster.text.address import join_address

_CONNECTING_CHECKS = ("tcp", "http")


def workload_endpoint(allocation: Allocation, declared: Declared, node: Node) -> str:
    """The port of its first such check that has passed, as the host maps it. Or ""."""
    assignment, report, service = allocation.assignment, allocation.report, declared.service
    if report is None:
        return ""
    for key, check in declared.checks.items():
        if check.type in _CONNECTING_CHECKS and key in report.checks and report.checks[key].has_passed:
            variables = declared.variables_in(report)
            label = interpolate(check.port_label or service.port_label, variables)
            if assigned := assignment.find_port(label, service.task_name):
                return join_address(assigned.address or node.profile.address, assigned.value)
            # A bare number is a port of the node only for what listens in the node's own network.
            is_on_node = interpolate(service.address, variables) in ("", node.profile.address)
            if is_on_node and declared.attachment == "host" and (port := assignment.port(label)):
                return join_address(node.profile.address, port)
    return ""


def outside_endpoint(offer: Offer, checks: Iterable[HealthCheck], host_address: str, node: Node) -> str:
    """The service's own port, as the server is not told where its checks connect. Or ""."""
    address = offer.address or host_address
    is_checked = any(each.type in _CONNECTING_CHECKS and each.status != "critical" for each in checks)
    is_on_node = address in (host_address, node.profile.address)
    return join_address(address, offer.port) if is_checked and is_on_node and offer.port else ""


def suspicion(endpoint: str, node: Node, silence: Silence) -> Condition | None:
    if miss := silence.unanswered.get(endpoint):
        what = "refuses connections" if miss == "refused" else "does not answer"
        reason = f'its node "{node.profile.name}" is silent, and {endpoint} {what}'
        return Condition("suspect", reason, leaving=True)
    return None
