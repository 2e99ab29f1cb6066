"""Answers the queries that a node follows, and says which commits can change each answer."""

from collections.abc import Hashable, Iterable, Iterator, KeysView

from msgspec.structs import replace

from muster.model.access import Bearer, Reader, Workload
from muster.model.acl_policy import AclPolicy, Role
from muster.model.allocation import Allocation
from muster.model.cluster import Cluster
from muster.model.cluster_key import ClusterKey
from muster.model.identity_query import IdentityQuery
from muster.model.instance import WHOLE_CATALOG, ConsulMark, ServiceMark
from muster.model.intention import Intention
from muster.model.key_value import KeyValue
from muster.model.mesh_offer import WAYS, page_key, subject_of_page
from muster.model.mesh_query import CallersQuery, LeafQuery, RootsQuery, UpstreamQuery
from muster.model.query import (
    AddressQuery,
    Answer,
    ConsulNamesQuery,
    Datacenter,
    DatacenterQuery,
    EntriesQuery,
    HostQuery,
    HostsQuery,
    KeyQuery,
    KeysQuery,
    MembersQuery,
    NamesQuery,
    NodeQuery,
    PublicQuery,
    Query,
    ServiceQuery,
    ServicesQuery,
)
from muster.model.secret_query import StandingQuery
from muster.model.token import ANONYMOUS_SECRET, Token, digest_of
from muster.model.variable import Variable
from muster.model.variable_query import VariableQuery
from muster.state import template_view
from muster.state.catalog_index import CatalogIndex
from muster.state.changes import Changes
from muster.state.intentions import callers_trigger
from muster.state.mesh_answers import mesh_trigger
from muster.state.state import State

Trigger = Hashable

_PREFIX_CHARACTERS = 24  # Longer prefixes of keys share a trigger, so that a write has few.


def answer(state: State, catalog: CatalogIndex, namespace: str, query: PublicQuery) -> Answer:
    match query:
        case MembersQuery():
            return tuple(each.entry for each in catalog.instances((namespace, query.name), "members"))
        case NamesQuery():
            return tuple(catalog.names(namespace, "members"))
        case EntriesQuery():
            return (catalog.consul.service(query.name, query.way),)
        case ConsulNamesQuery():
            consul = catalog.consul
            return tuple(consul.names() if query.way == "service" else consul.names_by(query.way))
        case HostsQuery():
            return tuple(catalog.consul.places())
        case HostQuery():
            return _host(state, catalog, query)
        case AddressQuery():
            return catalog.consul.at_address(query.address)
        case ServiceQuery():
            return template_view.service(catalog, query)
        case ServicesQuery():
            return template_view.services(catalog)
        case NodeQuery():
            return template_view.node(state, catalog, query)
        case DatacenterQuery():
            return (Datacenter(state.cluster.consul_datacenter),)
        case KeyQuery():
            return template_view.key(state, query.key)
        case KeysQuery():
            return template_view.keys(state, query)


def _host(state: State, catalog: CatalogIndex, query: HostQuery) -> Answer:
    """An agent takes what is on its host for its own, so only an alias is shown a real Consul's entries."""
    if (page := catalog.consul.host(query.name)) is None:
        return ()
    if query.aliased_service and query.name.lower() not in state.hosts:
        return (page,)
    return (replace(page, entries=tuple(each for each in page.entries if not each.is_mirrored)),)


def trigger_of(namespace: str, query: Query) -> Trigger:
    match query:
        case MembersQuery():
            return ("members", namespace, query.name)
        case NamesQuery():
            return ("members", namespace)
        case EntriesQuery():
            return ("health", page_key(query.name, query.way))
        case ConsulNamesQuery():
            return ("names", WHOLE_CATALOG) if query.way == "service" else query
        case HostsQuery():
            return ("hosts", WHOLE_CATALOG)
        case NodeQuery() if query.agent_id:
            return ("agent", query.agent_id)
        case HostQuery() | NodeQuery():
            return ("host", query.name.lower())
        case AddressQuery():
            return query
        case ServiceQuery():
            return (ServiceQuery, query.name.lower())
        case ServicesQuery():
            return ServicesQuery
        case DatacenterQuery():
            return Cluster
        case KeyQuery():
            return (KeyQuery, query.key)
        case KeysQuery():
            return (KeysQuery, query.prefix[:_PREFIX_CHARACTERS])
        case IdentityQuery():
            return ClusterKey
        case StandingQuery():
            return StandingQuery  # Never: it is made only of the reader's rights.
        case UpstreamQuery() | RootsQuery() | LeafQuery() | CallersQuery():
            return mesh_trigger(query)
        case _:
            return (Variable, query.namespace)


def triggers_of_rights(reader: Reader, query: Query) -> tuple[Trigger, ...]:
    """What can change how much of an answer its reader is told. Other readers' tokens cannot."""
    match reader:
        case Workload():
            return (AclPolicy, ClusterKey) if isinstance(query, VariableQuery) else (AclPolicy,)
        case Bearer(secret):
            of_token = (AclPolicy, Role, (Token, digest_of(secret or ANONYMOUS_SECRET)))
            may_be_identity = "." in secret and isinstance(query, StandingQuery)
            return (*of_token, ClusterKey, Allocation) if may_be_identity else of_token
    return ()


def triggers_in(committed: Iterable[Changes], state: State, catalog: CatalogIndex) -> KeysView[Trigger]:
    """Of the latest commit: each once, and always in one order. Each type of changed record is one too."""
    found, index = list(_unmarked_triggers(state, catalog)), state.index
    for changes in committed:
        for record in (*changes.put, *changes.delete):
            found.append(type(record))
            if isinstance(record, ServiceMark) and record.indexes["members"] == index:
                found += (("members", *record.key), ("members", record.namespace))
            elif isinstance(record, ConsulMark):
                found.extend(_consul_triggers(record, index))
            elif isinstance(record, Token):
                found.append((Token, record.secret_digest))
            elif isinstance(record, Intention):
                found.append(callers_trigger(record.destination))
            elif isinstance(record, Variable):
                found.append((Variable, record.namespace))
            elif isinstance(record, KeyValue):
                start = record.key[:_PREFIX_CHARACTERS]
                found.append((KeyQuery, record.key))
                found.extend((KeysQuery, start[:length]) for length in range(len(start) + 1))
    return dict.fromkeys(found).keys()


def _unmarked_triggers(state: State, catalog: CatalogIndex) -> Iterator[Trigger]:
    for key in (*catalog.consul.changed_hosts, *(each.place.name.lower() for each in catalog.changed_held)):
        yield ("host", key)
        if host := state.hosts.get(key):
            yield ("agent", host.agent_id)
    yield from map(AddressQuery, catalog.consul.changed_addresses)
    for entry in catalog.changed_held:
        yield ServicesQuery
        yield from ((ServiceQuery, name.lower()) for way in WAYS for name in entry.offer.names_by(way))


def _consul_triggers(mark: ConsulMark, index: int) -> Iterator[Trigger]:
    views = [view for view, moved in mark.indexes.items() if moved == index]
    yield from ((view, mark.name) for view in views)
    name, way = subject_of_page(mark.name)
    if "health" in views:
        yield (ServiceQuery, name)
    if way != "service" and "catalog" in views:
        yield ConsulNamesQuery(way)
    if "names" in views:
        yield ServicesQuery
