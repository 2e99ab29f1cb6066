"""A node with its load, as the web page shows it."""

from typing import Any

from muster.model.node import Node
from muster.state.state import State

# Those that need attention come first.
NODE_STATUSES = ("down", "disconnected", "draining", "ineligible", "ready")


def node_status(node: Node) -> str:
    if node.shown_status != "ready":
        return node.shown_status
    return "draining" if node.is_draining else "ready" if node.is_eligible else "ineligible"


def node_text(node: Node) -> str:
    """What a search looks through."""
    profile = node.profile
    return " ".join(
        (profile.id, profile.name, profile.address, profile.datacenter, profile.pool, profile.node_class)
    )


def node_row(state: State, node: Node) -> dict[str, Any]:
    """Its load is what the scheduler counts: an allocation that is being stopped takes no room."""
    profile = node.profile
    sizes = [each.assignment.size for each in state.allocations.by("node", node.key) if each.is_live]
    usable = profile.capacity + -profile.reserved
    return {
        "ID": profile.id,
        "Name": profile.name,
        "Address": profile.address,
        "Datacenter": profile.datacenter,
        "NodePool": profile.pool,
        "NodeClass": profile.node_class,
        "Status": node_status(node),
        "Load": {
            "Allocations": len(sizes),
            "CPU": {"Allocated": sum(each.cpu for each in sizes), "Usable": usable.cpu},
            "MemoryMB": {"Allocated": sum(each.memory_mb for each in sizes), "Usable": usable.memory_mb},
            "DiskMB": {"Allocated": sum(each.disk_mb for each in sizes), "Usable": usable.disk_mb},
        },
    }


def drain_progress(state: State, node: Node) -> dict[str, int] | None:
    if node.drain is None or not node.is_draining:
        return None
    moving = [
        each
        for each in state.allocations.by("node", node.key)
        if not (node.drain.ignore_system_jobs and state.assigned_job(each).type == "system")
    ]
    return {
        "Remaining": sum(not each.is_finished for each in moving),
        "Gone": sum(each.is_finished and each.finish_time >= node.drain.start_time for each in moving),
    }
