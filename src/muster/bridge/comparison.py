"""From what Muster lists on a host and what Consul holds for it, to the writes that make them equal.

Nothing is remembered of earlier writes, so it does not matter what became of them. The steps of one plan
can be made in any order.
"""

from collections.abc import Collection
from typing import Literal, NamedTuple

from muster.bridge.publication import Listing, Publication, Stand
from muster.model.bridge_marks import is_own_entry, is_own_node


class Holding(NamedTuple):
    """One catalog node of Consul's, with all its entries, whoever wrote them."""

    stand: Stand
    listings: dict[str, Listing]
    node_checks: frozenset[str] = frozenset()  # Their ids. The bridge writes none.
    is_partial: bool = False  # Consul says that it hides some from the token.


class Step(NamedTuple):
    verb: Literal["publish", "withdraw", "update node", "remove node"]
    stand: Stand
    listing: Listing | None = None
    is_urgent: bool = False  # Until it is made, traffic goes where it should not.

    @property
    def key(self) -> str:
        return self.listing.offer.id if self.listing else ""

    def is_due(self, wanted: Publication | None) -> bool:
        """Whether it still leads towards `wanted`, which may have changed since the plan was made."""
        if self.verb == "withdraw":
            return wanted is None or self.key not in wanted.listings
        if self.verb == "remove node" or wanted is None:
            return self.verb == "remove node" and wanted is None
        return wanted.stand == self.stand and wanted.listings.get(self.key) == self.listing


class Plan(NamedTuple):
    steps: list[Step]  # The urgent ones first.
    obstacles: dict[str, str]  # Why something cannot be put right, by the entry's id, or "" for the node.


def takes_traffic_wrongly(held: Listing, wanted: Listing | None) -> bool:
    if wanted is None:
        return True
    has_moved = (held.offer.address, held.offer.port) != (wanted.offer.address, wanted.offer.port)
    return held.status != "critical" and (wanted.status == "critical" or has_moved)


def compare(wanted: Publication | None, held: Holding | None, cluster_ids: Collection[str]) -> Plan:
    if held and (
        "serfHealth" in held.node_checks or not is_own_node(held.stand.name, held.stand.meta, cluster_ids)
    ):
        obstacle = "a Consul agent or another cluster has a node of this name"
        return Plan([], {"": obstacle} if wanted else {})
    due, there = wanted.listings if wanted else {}, held.listings if held else {}
    own = {key: each for key, each in there.items() if is_own_entry(key, each.offer.meta, cluster_ids)}
    steps, obstacles = [], {}
    if held:
        steps += [Step("withdraw", held.stand, each, True) for key, each in own.items() if key not in due]
        if held.is_partial:
            obstacles[""] = "the token may not read all entries of this node, so stale ones may stay"
        elif not (wanted or there or held.node_checks):
            steps.append(Step("remove node", held.stand))
    if wanted:
        for key, listing in due.items():
            if key in there and key not in own:
                obstacles[key] = "an entry with this id has another cluster's marks"
            elif (old := own.get(key)) != listing:
                is_urgent = old is not None and takes_traffic_wrongly(old, listing)
                steps.append(Step("publish", wanted.stand, listing, is_urgent))
        if held and held.stand != wanted.stand:
            steps.append(Step("update node", wanted.stand))
    return Plan(sorted(steps, key=lambda step: not step.is_urgent), obstacles)
