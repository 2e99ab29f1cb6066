"""Transactions as Consul's API takes and answers them."""

import base64
import codecs
import re
from contextlib import suppress
from typing import Any, cast, get_args

import msgspec
from msgspec import Struct

from muster.control.catalog_operations import CatalogOperation, CatalogVerb, Found, PlacedCheck
from muster.control.key_operations import KeyOperation, KeyVerb
from muster.control.refusal import RefusedError
from muster.control.transaction import Operation, Outcome
from muster.model.entry import Entry, Place
from muster.model.key_limits import MAX_UNSIGNED, MAX_VALUE_BYTES
from muster.model.key_value import KeyValue
from muster.wire.consul.bodies import Body, CatalogCheckBody, CatalogServiceBody, RegisterBody
from muster.wire.consul.entries import Document, check_to_wire, node_to_wire, service_to_wire
from muster.wire.consul.fields import name_in, refuse_unsupported
from muster.wire.consul.keys import key_to_wire
from muster.wire.consul.registrations import catalog_check, catalog_offer, catalog_registration
from muster.wire.decode import InputError, decode_request, printable

MAX_OPERATIONS = 128
MAX_TRANSACTION_BYTES = 1 << 20  # Room for the largest value in base64.


class TooLargeError(InputError):
    """The transaction, or a value in it, is over a limit."""


class _KeyBody(Body, frozen=True, kw_only=True):
    verb: str = ""
    key: str = ""
    value: str = ""
    flags: str | int = 0
    index: str | int = 0
    session: str = ""
    lock_index: int = 0  # Clients send back what they have read.


class _NodeBody(Body, frozen=True, kw_only=True):
    id: str = ""
    node: str = ""
    address: str = ""
    datacenter: str = ""
    tagged_addresses: dict[str, str] | None = None
    meta: dict[str, str] | None = None
    locality: dict[str, Any] | None = None


class _NodeVerb(Struct, frozen=True, rename="pascal"):
    verb: str = ""
    node: _NodeBody = _NodeBody()


class _ServiceVerb(Struct, frozen=True, rename="pascal"):
    verb: str = ""
    node: str = ""
    service: CatalogServiceBody = CatalogServiceBody()


class _CheckVerb(Struct, frozen=True, rename="pascal"):
    verb: str = ""
    check: CatalogCheckBody = CatalogCheckBody()


class _OperationBody(Struct, frozen=True, rename="pascal"):
    kv: _KeyBody | None = msgspec.field(default=None, name="KV")
    node: _NodeVerb | None = None
    service: _ServiceVerb | None = None
    check: _CheckVerb | None = None


def read_transaction(body: bytes, datacenter: str) -> list[Operation]:
    """Raises InputError if it is no transaction. An operation that is wrong in itself fails in its turn."""
    if len(body) > MAX_TRANSACTION_BYTES:
        raise TooLargeError(f"a transaction has at most {MAX_TRANSACTION_BYTES} bytes")
    operations: list[Operation] = []
    for each in decode_request(_prepared(body), list[_OperationBody], is_consuls=True):
        try:
            operations.append(_operation(each, datacenter))
        except TooLargeError:
            raise
        except InputError as error:
            operations.append(RefusedError(str(error)))
    return operations


def unsigned_in(field: str, value: str | int) -> int:
    if not re.fullmatch("[0-9]{1,20}", str(value)) or int(value) > MAX_UNSIGNED:
        raise InputError(
            f'Invalid {field} "{printable(str(value))}": it must be a whole number from 0 to {MAX_UNSIGNED}'
        )
    return int(value)


def value_in(value: bytes) -> bytes:
    if len(value) > MAX_VALUE_BYTES:
        raise TooLargeError(f"the value of {len(value)} bytes is too large: the most is {MAX_VALUE_BYTES}")
    return value


def outcome_to_wire(outcome: Outcome) -> Document:
    errors = [{"OpIndex": position, "What": str(error)} for position, error in outcome.errors.items()]
    return {"Results": None if errors else list(map(_result, outcome.results)), "Errors": errors or None}


def _prepared(body: bytes) -> bytes:
    """Counts the operations. A key's numbers are quoted, as `decode_request` takes only signed ones."""
    with suppress(msgspec.MsgspecError, UnicodeError, RecursionError):  # `decode_request` says what is wrong.
        operations = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8), type=list[dict[str, Any] | None])
        if len(operations) > MAX_OPERATIONS:
            raise TooLargeError(
                f"Transaction contains too many operations ({len(operations)} > {MAX_OPERATIONS})"
            )
        for kind, fields in (item for each in operations if each for item in each.items()):
            if kind.lower() == "kv" and isinstance(fields, dict):
                for name, value in fields.items():
                    if name.lower() in ("flags", "index") and type(value) is int:
                        fields[name] = str(value)
        return msgspec.json.encode(operations)
    return body


def _operation(body: _OperationBody, datacenter: str) -> Operation:
    match [each for each in (body.kv, body.node, body.service, body.check) if each]:
        case [_KeyBody() as given]:
            return _key_operation(given)
        case [_NodeVerb() as given]:
            return _node_operation(given, datacenter)
        case [_ServiceVerb() as given]:
            verb, service = _catalog_verb("Service", given.verb), given.service
            refuse_unsupported(service)
            return CatalogOperation(
                verb=verb,
                kind="service",
                node=name_in("Node", given.node),
                id=name_in("the service's ID", service.id or service.service or service.name),
                index=service.modify_index,
                content=catalog_offer(service) if verb in ("set", "cas") else None,
            )
        case [_CheckVerb() as given]:
            verb, check = _catalog_verb("Check", given.verb), catalog_check(given.check)
            node, index = name_in("the check's Node", given.check.node), given.check.modify_index
            return CatalogOperation(
                verb=verb, kind="check", node=node, id=check.id, index=index, content=check
            )
    raise InputError("an operation has exactly one of KV, Node, Service and Check")


def _key_operation(body: _KeyBody) -> KeyOperation:
    refuse_unsupported(body)
    if body.verb not in get_args(KeyVerb):
        raise InputError(f'unknown KV verb "{printable(body.verb)}"')
    try:
        # Go's decoder skips the line breaks that the base64 command writes.
        value = base64.b64decode(body.value.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        raise InputError("Value is not base64") from None
    return KeyOperation(
        verb=cast(KeyVerb, body.verb),
        key=body.key,
        value=value_in(value),
        flags=unsigned_in("Flags", body.flags),
        index=unsigned_in("Index", body.index),
        session=body.session,
    )


def _node_operation(body: _NodeVerb, datacenter: str) -> CatalogOperation:
    verb, node, host = _catalog_verb("Node", body.verb), body.node, None
    refuse_unsupported(node, Locality=node.locality)
    if node.datacenter.lower() not in ("", datacenter.lower()):
        raise InputError(
            f'No path to datacenter "{printable(node.datacenter)}": this cluster is "{datacenter}"'
        )
    name_in("Node", node.node or node.id)
    if verb in ("set", "cas"):
        given = RegisterBody(
            id=node.id,
            node=node.node,
            address=node.address,
            tagged_addresses=node.tagged_addresses or {},
            node_meta=node.meta or {},
        )
        host = catalog_registration(given).host
    return CatalogOperation(
        verb=verb, kind="node", node=node.node, id=node.id, index=node.modify_index, content=host
    )


def _catalog_verb(kind: str, verb: str) -> CatalogVerb:
    if verb not in get_args(CatalogVerb):
        raise InputError(f'unknown {kind} verb "{printable(verb)}"')
    return cast(CatalogVerb, verb)


def _result(found: KeyValue | Found) -> Document:
    match found:
        case KeyValue():
            return {"KV": key_to_wire(found)}
        case Place():
            return {"Node": node_to_wire(found)}
        case Entry():
            return {"Service": service_to_wire(found)}
        case PlacedCheck():
            return {
                "Check": check_to_wire(found.check, found.node, found.entry.offer if found.entry else None)
            }
