"""All that should stand in the real Consul, by catalog node, kept in step one service at a time."""

from collections.abc import Iterable
from typing import NamedTuple

from muster.bridge.comparison import takes_traffic_wrongly
from muster.bridge.publication import Listing, Publication, Stand, listing_of, stand_of
from muster.model.entry import Entry

_Slot = tuple[str, str]  # The host's name and the entry's id, in Muster.


class _Made(NamedTuple):
    entry: Entry
    stand: Stand
    listing: Listing


class Wanted:
    def __init__(self, cluster_id: str) -> None:
        self.nodes: dict[str, Publication] = {}
        self._cluster_id = cluster_id
        self._by_service: dict[str, dict[_Slot, _Made]] = {}
        self._owners: dict[tuple[str, str], str] = {}  # The service that has each id on each node.

    @property
    def count(self) -> int:
        return len(self._owners)

    def put(self, service: str, entries: Iterable[Entry]) -> dict[str, bool]:
        """Returns the nodes that this changes, each with whether it takes an instance out of rotation."""
        old, new = self._by_service.pop(service, {}), dict[_Slot, _Made]()
        changed: dict[str, bool] = {}
        for entry in entries:
            slot = (entry.place.name.lower(), entry.offer.id)
            if (made := old.pop(slot, None)) is None or made.entry is not entry:
                made = _Made(
                    entry, stand_of(entry.place, self._cluster_id), listing_of(entry, self._cluster_id)
                )
                self._add(service, made, changed)
            new[slot] = made
        for _, stand, listing in old.values():
            if self._owners.get((stand.name, listing.offer.id)) == service:  # Else it has been renamed.
                del self._owners[stand.name, listing.offer.id]
                del self.nodes[stand.name].listings[listing.offer.id]
                if not self.nodes[stand.name].listings:
                    del self.nodes[stand.name]
                changed[stand.name] = True
        if new:
            self._by_service[service] = new
        return changed

    def _add(self, service: str, made: _Made, changed: dict[str, bool]) -> None:
        _, stand, listing = made
        node = self.nodes.get(stand.name)
        before = node.listings.get(listing.offer.id) if node else None
        if node is None or node.stand != stand or before != listing:
            is_urgent = before is not None and takes_traffic_wrongly(before, listing)
            changed[stand.name] = is_urgent or changed.get(stand.name, False)
        self.nodes[stand.name] = node = Publication(stand, node.listings if node else {})
        node.listings[listing.offer.id] = listing
        self._owners[stand.name, listing.offer.id] = service
