"""The catalog as Consul's API and DNS read it. Names of services and nodes match in any case of letters."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from muster.catalog.hosts import HostView
from muster.model.entry import Entry, HealthCheck, Place
from muster.model.instance import CATALOG_VIEWS, SERVICE_VIEWS, WHOLE_CATALOG, ConsulMark
from muster.model.mesh_offer import WAYS, Way, page_key
from muster.model.query import ConsulView, HostPage, ServiceName, ServicePage
from muster.state.ordering import in_order
from muster.state.source import Source
from muster.state.state import State

_Slot = tuple[str, str, str]  # Sorts by node, then by id.
_Label = tuple[str, str, str | None]  # A name and a namespace, alone or with one of its tags.


class _Host(NamedTuple):
    place: Place
    checks: tuple[HealthCheck, ...]


class ConsulUpdate(NamedTuple):
    entries: Mapping[Source, list[Entry]]
    hosts: Mapping[str, HostView | None]


class ConsulIndex:
    def __init__(self, state: State) -> None:
        self._state = state
        self._hosts: dict[str, _Host] = {}
        self._by_source: dict[Source, list[Entry]] = {}
        self._by_page: dict[str, dict[_Slot, Entry]] = {}
        self._by_host: dict[str, dict[_Slot, Entry]] = {}
        self._by_address: dict[str, dict[_Slot, Entry]] = {}  # Only those that differ from their node's.
        self._labels = Counter[_Label]()
        self._pages: dict[str, ServicePage] = {}
        # Those that the last update touched.
        self.changed_hosts: dict[str, None] = {}
        self.changed_addresses: dict[str, None] = {}

    def service(self, name: str, way: Way = "service") -> ServicePage:
        """The same object for as long as nothing in it changes."""
        key = page_key(name, way)
        page = self._pages.get(key)
        # The index also moves without the entries: at a restore, or past a change that was undone.
        if page is None or page.indexes["health"] != self.index(key, "health"):
            indexes = {view: self.index(key, view) for view in SERVICE_VIEWS}
            page = ServicePage(indexes=indexes, entries=_in_order(self._by_page.get(key, {})))
            if page.entries:
                self._pages[key] = page
        return page

    def has_page(self, key: str) -> bool:
        return key in self._by_page

    def names(self, more: Iterable[Entry] = ()) -> list[ServiceName]:
        """As if it had these entries too."""
        tags: dict[str, dict[str, set[str]]] = {}
        for name, namespace, tag in (*self._labels, *_labels_of(more)):
            tags.setdefault(name, {}).setdefault(namespace, set()).update([] if tag is None else [tag])
        return [
            ServiceName(
                name=name,
                tags=tuple(sorted(set().union(*found.values()))),
                tags_by_namespace=tuple((each, tuple(sorted(found[each]))) for each in sorted(found)),
            )
            for name, found in sorted(tags.items())
        ]

    def names_by(self, way: Way) -> list[ServiceName]:
        """Those that find anything in one of the mesh's ways. They have no tags."""
        start, namespaces = page_key("", way), dict[str, set[str]]()
        for entry in (
            each for key, page in self._by_page.items() if key.startswith(start) for each in page.values()
        ):
            for name in entry.offer.names_by(way):
                namespaces.setdefault(name, set()).add(entry.namespace)
        return [
            ServiceName(name=name, tags=(), tags_by_namespace=tuple((each, ()) for each in sorted(found)))
            for name, found in sorted(namespaces.items())
        ]

    def places(self) -> list[Place]:
        return [host.place for _, host in sorted(self._hosts.items())]

    def host(self, name: str) -> HostPage | None:
        found = self._hosts.get(name.lower())
        if found is None:
            return None
        entries = _in_order(self._by_host.get(name.lower(), {}))
        return HostPage(place=found.place, checks=found.checks, entries=entries)

    def hosts(self) -> Iterator[HostPage]:
        return filter(None, map(self.host, sorted(self._hosts)))

    def at_address(self, address: str) -> tuple[Entry, ...]:
        return _in_order(self._by_address.get(address, {}))

    def of_source(self, source: Source) -> list[Entry]:
        return self._by_source.get(source, [])

    def index(self, name: str, view: ConsulView) -> int:
        """Never goes backwards, and advances when that view changes. `name` is a `page_key`."""
        mark = self._state.consul_marks.get(name)
        cluster = self._state.cluster
        if mark is None or view not in mark.indexes:  # The service name "" finds the WHOLE_CATALOG's mark.
            return cluster.service_index_floor
        return max(mark.indexes[view], cluster.restore_index)

    def marks(self, update: ConsulUpdate, index: int) -> list[ConsulMark]:
        """For the views that this update changes."""
        moved: dict[str, set[ConsulView]] = {WHOLE_CATALOG: set()}
        gained, lost = list[_Label](), list[_Label]()
        for source, entries in update.entries.items():
            old, new = _slots(source, self.of_source(source)), _slots(source, entries)
            gained += _labels_of(entries)
            lost += _labels_of(old.values())
            for slot in old | new:
                before, after = old.get(slot), new.get(slot)
                was_on, is_on = _pages_of(before), _pages_of(after)
                for key in was_on if was_on == is_on else dict.fromkeys(was_on + is_on):
                    views = moved.setdefault(key, set())
                    was, now = before if key in was_on else None, after if key in is_on else None
                    for view in SERVICE_VIEWS:
                        if view not in views and _seen(was, view) != _seen(now, view):
                            views.add(view)
                if "checks" not in moved[WHOLE_CATALOG] and _own_checks(before) != _own_checks(after):
                    moved[WHOLE_CATALOG].add("checks")
        if gained != lost and self._changes_names(gained, lost):
            moved[WHOLE_CATALOG].add("names")
        for key, host in update.hosts.items():
            known = self._hosts.get(key)
            if (known and known.place) != (host and host.place):
                moved[WHOLE_CATALOG].add("hosts")
            if _node_checks(known) != _node_checks(host):
                moved[WHOLE_CATALOG].add("checks")
        if any(moved.values()):
            moved[WHOLE_CATALOG].add("anything")
        return [
            ConsulMark(
                name=name,
                indexes={
                    view: index if view in views else self.index(name, view)
                    for view in (CATALOG_VIEWS if name == WHOLE_CATALOG else SERVICE_VIEWS)
                },
            )
            for name, views in moved.items()
            if views
        ]

    def apply(self, update: ConsulUpdate) -> None:
        self.changed_hosts, self.changed_addresses = dict.fromkeys(update.hosts), {}
        for key, view in update.hosts.items():
            if view:
                self._hosts[key] = _Host(view.place, view.checks)
            else:
                self._hosts.pop(key, None)
        for source, entries in update.entries.items():
            if old := self._by_source.pop(source, None):
                self._remove(source, old)
            if entries:
                self._by_source[source] = entries
                self._add(source, entries)

    def _add(self, source: Source, entries: list[Entry]) -> None:
        for slot, entry in _slots(source, entries).items():
            for groups, key in self._groups_of(entry):
                groups.setdefault(key, {})[slot] = entry
                self._note_change(groups, key)
        for label in _labels_of(entries):
            self._labels[label] += 1

    def _remove(self, source: Source, entries: list[Entry]) -> None:
        for slot, entry in _slots(source, entries).items():
            for groups, key in self._groups_of(entry):
                del groups[key][slot]
                if not groups[key]:
                    del groups[key]
                self._note_change(groups, key)
        for label in _labels_of(entries):
            self._labels[label] -= 1
            if not self._labels[label]:
                del self._labels[label]

    def _note_change(self, groups: dict[str, dict[_Slot, Entry]], key: str) -> None:
        if groups is self._by_page:
            self._pages.pop(key, None)
        else:
            (self.changed_hosts if groups is self._by_host else self.changed_addresses)[key] = None

    def _changes_names(self, gained: list[_Label], lost: list[_Label]) -> bool:
        labels = Counter(gained)
        labels.subtract(lost)
        return any(
            bool(self._labels[label]) != bool(self._labels[label] + change)
            for label, change in labels.items()
        )

    def _groups_of(self, entry: Entry) -> Iterator[tuple[dict[str, dict[_Slot, Entry]], str]]:
        for key in _pages_of(entry):
            yield self._by_page, key
        yield self._by_host, entry.place.name.lower()
        if entry.address != entry.place.address:
            yield self._by_address, entry.address


def _pages_of(entry: Entry | None) -> tuple[str, ...]:
    """A real Consul's mesh has another CA, so its entries are no way into this one."""
    if entry is None:
        return ()
    offer = entry.offer
    if not (offer.kind or offer.is_native) or entry.is_mirrored:
        return (offer.name.lower(),)
    return tuple(dict.fromkeys(page_key(name, way) for way in WAYS for name in offer.names_by(way)))


def _slots(source: Source, entries: Iterable[Entry]) -> dict[_Slot, Entry]:
    origin = "" if isinstance(source, str) else repr(source)  # A workload's id names its allocation.
    return {(each.place.name.lower(), each.offer.id, origin): each for each in entries}


def _in_order(entries: dict[_Slot, Entry]) -> tuple[Entry, ...]:
    return tuple(in_order(entries))


def _labels_of(entries: Iterable[Entry]) -> list[_Label]:
    return [(each.offer.name, each.namespace, tag) for each in entries for tag in (None, *each.offer.tags)]


def _seen(entry: Entry | None, view: ConsulView) -> object:
    if entry is None or (view == "passing" and entry.health != "passing"):
        return None
    return (entry.place, entry.offer, entry.create_index, entry.modify_index) if view == "catalog" else entry


def _own_checks(entry: Entry | None) -> object:
    # A mirrored entry may be all that shows its node's checks.
    checks = () if entry is None else entry.checks if entry.is_mirrored else entry.own_checks
    return (checks, entry.place.name, entry.offer.name, entry.offer.tags) if entry and checks else None


def _node_checks(host: _Host | HostView | None) -> object:
    return (host.checks, host.place.name) if host and host.checks else None
