"""The catalog, kept ready for reads. It always equals a fresh derivation from the state."""

from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from msgspec import Struct

from muster.model.entry import Entry
from muster.model.instance import ConsulMark, Instance, ServiceKey, ServiceMark, View
from muster.model.query import ServiceName
from muster.state.changes import Changes
from muster.state.consul_index import ConsulIndex, ConsulUpdate
from muster.state.derivation import Derivation, affected_sources, all_sources
from muster.state.ordering import in_order
from muster.state.source import HostSource, Source
from muster.state.state import State

_VIEWS: tuple[View, ...] = get_args(View)


class CatalogUpdate(Struct, frozen=True):
    instances: dict[Source, list[Instance]]
    consul: ConsulUpdate
    marks: list[ServiceMark | ConsulMark]  # For the services whose answers change.


class CatalogIndex:
    def __init__(self, state: State) -> None:
        """Derive everything from `state`, which from now on changes only together with `apply`."""
        self._state = state
        self._by_source: dict[Source, list[Instance]] = {}
        # By namespace, name and slot. Outside services on different nodes may share an id.
        self._by_service: dict[str, dict[str, dict[tuple[str, ...], Instance]]] = {}
        self._held: dict[Source, list[Instance]] = {}
        self._names: dict[ServiceKey, dict[View, ServiceName | None]] = {}  # As they were last asked for.
        self.changed_held: list[Entry] = []  # Before and after the last update. No mark tells of these.
        self.consul = ConsulIndex(state)
        self.apply(CatalogUpdate(*self._derive(state, all_sources(state)), []))

    def instances(self, key: ServiceKey, view: View) -> list[Instance]:
        """Sorted by id."""
        by_slot = self._by_service.get(key[0], {}).get(key[1], {})
        return [instance for instance in in_order(by_slot) if instance.is_in(view)]

    def has_service(self, key: ServiceKey) -> bool:
        return key[1] in self._by_service.get(key[0], ())

    def of_source(self, source: Source) -> Sequence[Instance]:
        return self._by_source.get(source, ())

    def of_allocation(self, allocation_id: str, view: View) -> list[Instance]:
        return [each for each in self._by_source.get(allocation_id, ()) if each.is_in(view)]

    def names(self, namespace: str, view: View) -> list[ServiceName]:
        """The services that have an instance in the view, each with all the tags of those instances."""
        names = (self._name((namespace, name), view) for name in sorted(self._by_service.get(namespace, ())))
        return [each for each in names if each]

    def held(self) -> Iterator[Instance]:
        """Those that templates see as they were before a restart."""
        return (each for instances in self._held.values() for each in instances)

    def index(self, key: ServiceKey, view: View) -> int:
        """Never goes backwards, and advances when this view of this service changes."""
        mark = self._state.service_marks.get(key)
        cluster = self._state.cluster
        return max(mark.indexes[view], cluster.restore_index) if mark else cluster.service_index_floor

    def namespace_index(self, namespace: str, view: View) -> int:
        """Advances when this view of any service in the namespace changes."""
        marks = self._state.service_marks.by("namespace", namespace)
        return max([self._state.cluster.service_index_floor, *(mark.indexes[view] for mark in marks)])

    def derive(self, after: State, changes: Iterable[Changes]) -> CatalogUpdate:
        """As `prepare`, for changes that have their marks already."""
        return CatalogUpdate(*self._derive(after, affected_sources(self._state, after, changes)), [])

    def prepare(self, after: State, changes: Iterable[Changes]) -> CatalogUpdate:
        """What must change here once `changes`, which lead to the state `after`, are committed."""
        instances, consul = self._derive(after, affected_sources(self._state, after, changes))
        moved: dict[ServiceKey, set[View]] = {}
        for source, derived in instances.items():
            old = {(each.service_key, each.entry.id): each for each in self._by_source.get(source, ())}
            for each in derived:
                key = each.service_key
                _note_moves(moved, key, old.pop((key, each.entry.id), None), each)
            for each in old.values():
                _note_moves(moved, each.service_key, each, None)
        marks = [
            ServiceMark(
                namespace=key[0],
                name=key[1],
                indexes={view: after.index if view in views else self.index(key, view) for view in _VIEWS},
            )
            for key, views in moved.items()
        ]
        return CatalogUpdate(instances, consul, [*marks, *self.consul.marks(consul, after.index)])

    def apply(self, update: CatalogUpdate) -> None:
        self.changed_held = []
        for source, instances in update.instances.items():
            self.changed_held += (
                each.held for each in (*self._held.pop(source, ()), *instances) if each.held
            )
            for instance in self._by_source.pop(source, ()):
                self._names.pop(instance.service_key, None)
                services = self._by_service[instance.namespace]
                del services[instance.entry.name][_slot(source, instance)]
                if not services[instance.entry.name]:
                    del services[instance.entry.name]
            for instance in instances:
                self._names.pop(instance.service_key, None)
                if instance.held:
                    self._held.setdefault(source, []).append(instance)
                services = self._by_service.setdefault(instance.namespace, {})
                services.setdefault(instance.entry.name, {})[_slot(source, instance)] = instance
            if instances:
                self._by_source[source] = instances
        self.consul.apply(update.consul)

    def _name(self, key: ServiceKey, view: View) -> ServiceName | None:
        known = self._names.setdefault(key, {})
        if view not in known:
            shown = [each for each in self._by_service[key[0]][key[1]].values() if each.is_in(view)]
            tags = {tag for instance in shown for tag in instance.entry.tags}
            known[view] = ServiceName(name=key[1], tags=tuple(sorted(tags))) if shown else None
        return known[view]

    def _derive(
        self, state: State, sources: Iterable[Source]
    ) -> tuple[dict[Source, list[Instance]], ConsulUpdate]:
        """Only for the sources that now give something else."""
        derivation = Derivation(state)
        instances, entries, hosts = {}, {}, {}
        for source in sources:
            derived = derivation.of(source)
            if derived.instances != self._by_source.get(source, []):
                instances[source] = derived.instances
            if derived.entries != self.consul.of_source(source):
                entries[source] = derived.entries
            if isinstance(source, HostSource):
                hosts[source.key] = derivation.listed_host(source.key)
        return instances, ConsulUpdate(entries, hosts)


def _slot(source: Source, instance: Instance) -> tuple[str, ...]:
    """Sorts by id, then by host, and a real Consul's after Muster's own."""
    if isinstance(source, str):
        return (instance.entry.id,)
    if isinstance(source, tuple):
        return (instance.entry.id, *source)
    return (instance.entry.id, *source.key, "mirrored")


def _note_moves(
    moved: dict[ServiceKey, set[View]], key: ServiceKey, old: Instance | None, new: Instance | None
) -> None:
    known = moved.get(key, ())
    for view in _VIEWS:
        if view not in known and _as_seen(old, view) != _as_seen(new, view):
            moved.setdefault(key, set()).add(view)


def _as_seen(instance: Instance | None, view: View) -> object:
    if instance is None or not instance.is_in(view):
        return None
    shown = (instance.entry, instance.create_index)
    return (shown, instance.state, instance.reason) if view == "all" else shown
