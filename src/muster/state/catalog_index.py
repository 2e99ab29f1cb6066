"""The catalog, kept ready for reads. It always equals a fresh derivation from the state."""

from collections.abc import Iterable
from typing import get_args

from msgspec import Struct

from muster.catalog.derive import derive_instances
from muster.model.allocation import Allocation
from muster.model.instance import Instance, ServiceKey, ServiceMark, View
from muster.model.node import Node
from muster.model.query import Answer, MembersQuery, Query, ServiceName
from muster.state.changes import Changes
from muster.state.state import State

_VIEWS: tuple[View, ...] = get_args(View)


class CatalogUpdate(Struct, frozen=True):
    instances: dict[str, dict[str, Instance]]  # By allocation, then by id.
    marks: list[ServiceMark]  # For the services whose answers change.


class CatalogIndex:
    def __init__(self, state: State) -> None:
        """Derive everything from `state`, which from now on changes only together with `apply`."""
        self._state = state
        self._by_allocation: dict[str, dict[str, Instance]] = {}
        self._by_service: dict[str, dict[str, dict[str, Instance]]] = {}  # Namespace, name, id.
        self.apply(CatalogUpdate({each.key: _derive(state, each.key) for each in state.allocations}, []))

    def instances(self, key: ServiceKey, view: View) -> list[Instance]:
        """Sorted by id."""
        by_id = self._by_service.get(key[0], {}).get(key[1], {})
        return [instance for _, instance in sorted(by_id.items()) if instance.is_in(view)]

    def of_allocation(self, allocation_id: str, view: View) -> list[Instance]:
        return [each for each in self._by_allocation.get(allocation_id, {}).values() if each.is_in(view)]

    def names(self, namespace: str, view: View) -> list[ServiceName]:
        """The services that have an instance in the view, each with all the tags of those instances."""
        names = []
        for name, by_id in sorted(self._by_service.get(namespace, {}).items()):
            if shown := [instance for instance in by_id.values() if instance.is_in(view)]:
                tags = {tag for instance in shown for tag in instance.entry.tags}
                names.append(ServiceName(name=name, tags=tuple(sorted(tags))))
        return names

    def answer(self, namespace: str, query: Query) -> Answer:
        if isinstance(query, MembersQuery):
            return tuple(instance.entry for instance in self.instances((namespace, query.name), "members"))
        return tuple(self.names(namespace, "members"))

    def index(self, key: ServiceKey, view: View) -> int:
        """Never goes backwards, and advances when this view of this service changes."""
        mark = self._state.service_marks.get(key)
        return mark.indexes[view] if mark else self._state.cluster.service_index_floor

    def namespace_index(self, namespace: str, view: View) -> int:
        """Advances when this view of any service in the namespace changes."""
        marks = self._state.service_marks.by("namespace", namespace)
        return max([self._state.cluster.service_index_floor, *(mark.indexes[view] for mark in marks)])

    def prepare(self, after: State, changes: Iterable[Changes]) -> CatalogUpdate:
        """What must change here once `changes`, which lead to the state `after`, are committed."""
        derived: dict[str, dict[str, Instance]] = {}
        moved: dict[ServiceKey, set[View]] = {}
        for allocation_id in _affected_allocations(after, changes):
            old, new = self._by_allocation.get(allocation_id, {}), _derive(after, allocation_id)
            if old == new:
                continue
            derived[allocation_id] = new
            for instance_id, instance in (old | new).items():
                for view in _VIEWS:
                    if _as_seen(old.get(instance_id), view) != _as_seen(new.get(instance_id), view):
                        moved.setdefault(instance.service_key, set()).add(view)
        marks = [
            ServiceMark(
                namespace=key[0],
                name=key[1],
                indexes={view: after.index if view in views else self.index(key, view) for view in _VIEWS},
            )
            for key, views in moved.items()
        ]
        return CatalogUpdate(derived, marks)

    def apply(self, update: CatalogUpdate) -> None:
        for allocation_id, instances in update.instances.items():
            for instance_id, instance in self._by_allocation.pop(allocation_id, {}).items():
                services = self._by_service[instance.namespace]
                del services[instance.entry.name][instance_id]
                if not services[instance.entry.name]:
                    del services[instance.entry.name]
            for instance_id, instance in instances.items():
                services = self._by_service.setdefault(instance.namespace, {})
                services.setdefault(instance.entry.name, {})[instance_id] = instance
            if instances:
                self._by_allocation[allocation_id] = instances


def _derive(state: State, allocation_id: str) -> dict[str, Instance]:
    allocation = state.allocations.get(allocation_id)
    if allocation is None or allocation.report is None or allocation.is_finished:
        return {}
    instances = derive_instances(allocation, state.running_group(allocation), state.nodes[allocation.node_id])
    return {instance.entry.id: instance for instance in instances}


def _affected_allocations(state: State, changes: Iterable[Changes]) -> Iterable[str]:
    """Job versions never change, so only an allocation or its node can change its instances."""
    affected: dict[str, None] = {}
    for change in changes:
        for record in (*change.put, *change.delete):
            if isinstance(record, Allocation):
                affected[record.key] = None
            elif isinstance(record, Node):
                affected.update((each.key, None) for each in state.allocations.by("node", record.key))
    return affected


def _as_seen(instance: Instance | None, view: View) -> object:
    if instance is None or not instance.is_in(view):
        return None
    return instance if view == "all" else instance.entry
