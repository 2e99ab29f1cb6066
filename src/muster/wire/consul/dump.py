"""Reads a real Consul's dump of its nodes, each with its services and checks, as records for the mirror."""

from collections.abc import Collection, Iterator
from typing import TypeVar, cast, get_args

import msgspec
from msgspec import Raw, Struct, field

from muster.model.bridge_marks import is_own_entry, is_own_node, publisher_of
from muster.model.entry import Health, HealthCheck, Offer, TaggedAddress
from muster.model.host import Host
from muster.model.mirror import Mirrored
from muster.wire.consul.bodies import CatalogServiceBody, RegisterBody, WeightsBody
from muster.wire.consul.fields import MAX_NAME_CHARACTERS, MAX_OUTPUT_CHARACTERS
from muster.wire.consul.registrations import catalog_offer, catalog_registration
from muster.wire.decode import InputError, printable

Shape = TypeVar("Shape")

MAX_CHECKS = 64  # Of an instance, with its node's.
# Muster's agents are found by these, and a client that was given the real ones too would talk to both.
_AGENTS_NAMES = ("consul", "nomad", "nomad-client")
# Sidecars and other gateways speak only the mesh's TLS, and a sidecar has its service's tags.
_PLAIN_KINDS = ("", "typical", "ingress-gateway", "api-gateway")


class _Named(Struct, rename="pascal"):
    node: str = ""
    id: str = field(default="", name="ID")


class _Node(_Named):
    address: str = ""
    peer_name: str = ""
    tagged_addresses: dict[str, str] | None = None
    meta: dict[str, str] | None = None
    services: list[Raw] | None = None
    checks: list[Raw] | None = None


class _Port(Struct, rename="pascal"):
    port: int = 0
    default: bool = False


class _Service(_Named):
    service: str = ""
    kind: str = ""
    tags: tuple[str, ...] | None = None
    address: str = ""
    port: int = 0
    ports: list[_Port] | None = None  # From Consul 1.22 on, in place of `port`.
    socket_path: str = ""
    meta: dict[str, str] | None = None
    weights: WeightsBody | None = None
    tagged_addresses: dict[str, TaggedAddress] | None = None
    enable_tag_override: bool = False


class _Check(Struct, rename="pascal"):
    check_id: str = field(default="", name="CheckID")
    service_id: str = field(default="", name="ServiceID")
    name: str = ""
    status: str = ""
    type: str = ""
    output: str = ""
    notes: str = ""


class NodeReading:
    """What one node of the dump gives."""

    def __init__(self) -> None:
        self.records: list[Mirrored] = []  # The node's own comes first.
        self.skipped: list[str] = []  # What breaks a limit of Muster's, and which.
        self.is_server = False  # It has the service "consul".

    def read(self, text: Raw, own_clusters: Collection[str]) -> Iterator[None]:
        """In small steps."""
        try:
            node = _decoded(text, _Node)
            if not node.peer_name:
                yield from self._read(node, own_clusters)
        except InputError as error:
            self.skipped.append(f'node "{_named(text).node}": {error}')

    def _read(self, node: _Node, own_clusters: Collection[str]) -> Iterator[None]:
        checks: dict[str, list[HealthCheck]] = {}
        for text in node.checks or ():  # One that cannot be read may be any service's, and may fail.
            check = _decoded(text, _Check)
            checks.setdefault(check.service_id.lower(), []).append(_check(check))
            yield
        offers, is_own = [], is_own_node(node.node, node.meta, own_clusters)
        for text in node.services or ():
            try:
                service = _decoded(text, _Service)
                self.is_server |= service.service == "consul"
                is_copy = is_own and is_own_entry(service.id, service.meta, own_clusters)
                if not is_copy and _is_wanted(service, own_clusters):
                    offers.append(_offer(service))
            except InputError as error:
                self.skipped.append(f'service "{_named(text).id}" on "{printable(node.node)}": {error}')
            yield
        if is_own and not offers:  # Somebody else may have put a service on it.
            return
        host, of_node = _host(node), checks.get("", [])
        self.records.append(_record(host, None, of_node))
        for offer in offers:
            # Consul matches a check to its service in any case of letters.
            own = [
                msgspec.structs.replace(each, service_id=offer.id)
                for each in checks.get(offer.id.lower(), ())
            ]
            try:
                self.records.append(_record(host, offer, of_node + own))
            except InputError as error:
                self.skipped.append(f'service "{printable(offer.id)}" on "{printable(node.node)}": {error}')
            yield


def _decoded(text: Raw, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(printable(str(error), 200)) from None


def _named(text: Raw) -> _Named:
    try:
        named = _decoded(text, _Named)
    except InputError:
        return _Named("?", "?")
    return _Named(printable(named.node), printable(named.id))


def _is_wanted(service: _Service, own_clusters: Collection[str]) -> bool:
    return (
        service.kind in _PLAIN_KINDS
        and service.service.lower() not in _AGENTS_NAMES
        and publisher_of(service.meta) not in own_clusters
    )


def _record(host: Host, offer: Offer | None, checks: list[HealthCheck]) -> Mirrored:
    if len(checks) > MAX_CHECKS:
        raise InputError(f"it has more than {MAX_CHECKS} checks")
    if offer and not (offer.address or host.address):
        raise InputError("neither it nor its node has an address")
    return Mirrored(host=host, offer=offer, checks=tuple(checks))


def _host(node: _Node) -> Host:
    body = RegisterBody(
        node=node.node,
        id=node.id,
        address=node.address,
        node_meta=node.meta or {},
        tagged_addresses=node.tagged_addresses or {},
    )
    return catalog_registration(body).host


def _offer(service: _Service) -> Offer:
    return catalog_offer(
        CatalogServiceBody(
            id=service.id,
            service=service.service,
            tags=service.tags or (),
            address=service.address,
            port=service.port or next((each.port for each in service.ports or () if each.default), 0),
            socket_path=service.socket_path,
            meta=service.meta or {},
            weights=service.weights or WeightsBody(),
            tagged_addresses=service.tagged_addresses or {},
            enable_tag_override=service.enable_tag_override,
        )
    )


def _check(check: _Check) -> HealthCheck:
    """It is cut to size and never left out, since its service would pass for healthy without it."""
    return HealthCheck(
        id=check.check_id[:MAX_NAME_CHARACTERS],
        name=check.name[:MAX_NAME_CHARACTERS],
        status=cast(Health, check.status) if check.status in get_args(Health) else "critical",
        type=check.type[:MAX_NAME_CHARACTERS],
        output=check.output[:MAX_OUTPUT_CHARACTERS],
        notes=check.notes[:MAX_OUTPUT_CHARACTERS],
    )
