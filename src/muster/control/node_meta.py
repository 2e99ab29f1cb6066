"""A node has changed its metadata while it is connected."""

from msgspec.structs import replace

from muster.control.allocations import evaluations_for_node
from muster.model.moment import Moment
from muster.state.changes import Changes
from muster.state.state import State


def accept_node_meta(state: State, moment: Moment, node_id: str, meta: dict[str, str]) -> Changes:
    """`meta` is all of it, so a repeat changes nothing."""
    node = state.nodes.get(node_id)
    if node is None or node.profile.meta == meta:
        return Changes()
    node = replace(node, profile=replace(node.profile, meta=meta), modify_index=moment.index)
    return Changes([node, *evaluations_for_node(state, moment, node_id)])
