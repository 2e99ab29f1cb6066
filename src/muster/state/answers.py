"""Answers the queries that a node follows, and says which commits can change each answer."""

from collections.abc import Hashable, Iterable

from muster.model.instance import WHOLE_CATALOG, ConsulMark, ServiceMark
from muster.model.query import (
    AddressQuery,
    Answer,
    ConsulNamesQuery,
    EntriesQuery,
    HostQuery,
    HostsQuery,
    MembersQuery,
    NamesQuery,
    Query,
)
from muster.state.catalog_index import CatalogIndex
from muster.state.changes import Changes
from muster.state.state import State

Trigger = Hashable


def answer(state: State, catalog: CatalogIndex, namespace: str, query: Query) -> Answer:
    match query:
        case MembersQuery():
            return tuple(each.entry for each in catalog.instances((namespace, query.name), "members"))
        case NamesQuery():
            return tuple(catalog.names(namespace, "members"))
        case EntriesQuery():
            return (catalog.consul.service(query.name),)
        case ConsulNamesQuery():
            return tuple(catalog.consul.names())
        case HostsQuery():
            return tuple(catalog.consul.places())
        case HostQuery():
            return tuple(filter(None, [catalog.consul.host(query.name)]))
        case AddressQuery():
            return catalog.consul.at_address(query.address)


def trigger_of(namespace: str, query: Query) -> Trigger:
    match query:
        case MembersQuery():
            return ("members", namespace, query.name)
        case NamesQuery():
            return ("members", namespace)
        case EntriesQuery():
            return ("health", query.name.lower())
        case ConsulNamesQuery():
            return ("names", WHOLE_CATALOG)
        case HostsQuery():
            return ("hosts", WHOLE_CATALOG)
        case HostQuery() | AddressQuery():
            return ("anything", WHOLE_CATALOG)


def triggers_in(committed: Iterable[Changes], index: int) -> set[Trigger]:
    """Each type of record that was changed is one too."""
    found: set[Trigger] = set()
    for changes in committed:
        for record in (*changes.put, *changes.delete):
            found.add(type(record))
            if isinstance(record, ServiceMark) and record.indexes["members"] == index:
                found |= {("members", *record.key), ("members", record.namespace)}
            elif isinstance(record, ConsulMark):
                found.update((view, record.name) for view, moved in record.indexes.items() if moved == index)
    return found
