"""A node's metadata, or the health of its drivers, has changed."""

from collections.abc import Mapping

from msgspec.structs import replace

from muster.control.allocations import evaluations_for_node
from muster.model.driver import DriverHealth
from muster.model.moment import Moment
from muster.model.node import BRIDGE, HEALTHY, KEPT_EVENTS, Node, NodeProfile, health_in_words
from muster.state.changes import Changes
from muster.state.state import State

_MAX_EVENT_CHARACTERS = 1000


def accept_node_meta(
    state: State,
    moment: Moment,
    node_id: str,
    meta: dict[str, str],
    health: Mapping[str, DriverHealth] | None = None,
) -> Changes:
    """`meta` and `health` are all of each, so a repeat changes nothing."""
    node = state.nodes.get(node_id)
    if node is None:
        return Changes()
    old, new = node.profile, replace(node.profile, meta=meta).with_health(health or {})
    if new == old:
        return Changes()
    node = with_health_events(replace(node, profile=new, modify_index=moment.index), old, moment)
    if (new.meta, new.attributes, new.working) == (old.meta, old.attributes, old.working):
        return Changes([node])  # Only a reason is new.
    return Changes([node, *evaluations_for_node(state, moment, node_id)])


def with_health_events(node: Node, former: NodeProfile | None, moment: Moment) -> Node:
    """One for each change. Of a driver that is first heard of, only a failure is news, not its absence."""
    known, news = former.health if former else {}, []
    for name, health in node.profile.health.items():
        words = health_in_words(health)
        if (
            words != health_in_words(known[name])
            if name in known
            else health.is_detected and words != HEALTHY
        ):
            news.append((name, words[:_MAX_EVENT_CHARACTERS]))
    for name, words in news[-KEPT_EVENTS:]:
        if name == BRIDGE:
            node = node.with_event(f"Bridge networks: {words}", moment, "Network")
        else:
            node = node.with_event(words, moment, "Driver", name)
    return node
