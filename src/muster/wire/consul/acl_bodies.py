"""Tokens, policies and roles, from Consul's JSON."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from muster.control.acl.links import Links
from muster.control.acl.policies import PolicyOrder
from muster.control.acl.roles import RoleOrder
from muster.control.acl.tokens import TokenOrder
from muster.model.token import Identities
from muster.wire.acl_fields import LinkBody, expiration_from_wire, lifetime_from_wire, links_from_wire
from muster.wire.decode import InputError, printable


class _Body(Struct, frozen=True, kw_only=True, rename="pascal"):
    description: str = ""
    namespace: str = ""
    partition: str = ""
    # Clients send back what they have read.
    hash: Any = None
    create_index: int = 0
    modify_index: int = 0


class ServiceIdentityBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    service_name: str = ""
    datacenters: tuple[str, ...] = ()


class NodeIdentityBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    node_name: str = ""
    datacenter: str = ""


class _HolderBody(_Body, frozen=True, kw_only=True):
    policies: tuple[LinkBody, ...] = ()
    service_identities: tuple[ServiceIdentityBody, ...] = ()
    node_identities: tuple[NodeIdentityBody, ...] = ()
    templated_policies: tuple[Any, ...] = ()


class PolicyBody(_Body, frozen=True, kw_only=True):
    id: str = field(default="", name="ID")
    name: str = ""
    rules: str = ""
    datacenters: tuple[str, ...] = ()


class RoleBody(_HolderBody, frozen=True, kw_only=True):
    id: str = field(default="", name="ID")
    name: str = ""


class TokenBody(_HolderBody, frozen=True, kw_only=True):
    accessor_id: str = field(default="", name="AccessorID")
    secret_id: str = field(default="", name="SecretID")
    roles: tuple[LinkBody, ...] = ()
    local: bool | None = None
    expiration_time: str = ""
    lifetime: str | int = field(default=0, name="ExpirationTTL")
    create_time: str = ""

    def __repr__(self) -> str:
        return "TokenBody(...)"


class QuestionBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    resource: str = ""
    segment: str = ""
    access: str = ""


def policy_from_wire(body: PolicyBody, datacenter: str) -> PolicyOrder:
    _check_scope(body, body.datacenters, datacenter)
    return PolicyOrder(name=body.name, description=body.description, rules=body.rules)


def role_from_wire(body: RoleBody, role_id: str, datacenter: str) -> RoleOrder:
    return RoleOrder(id=role_id, name=body.name, description=body.description, links=_links(body, datacenter))


def token_from_wire(body: TokenBody, accessor_id: str, datacenter: str) -> TokenOrder:
    """`accessor_id` is that of the token to be changed, and empty for a new one."""
    return TokenOrder(
        accessor_id=accessor_id or body.accessor_id,
        name=body.description,
        links=_links(body, datacenter, body.roles),
        is_global=None if accessor_id and body.local is None else not body.local,
        expiration_time=expiration_from_wire(body.expiration_time),
        lifetime=lifetime_from_wire(body.lifetime),
    )


def _links(body: _HolderBody, datacenter: str, roles: Iterable[LinkBody] = ()) -> Links:
    if body.templated_policies:
        raise InputError(
            "Muster does not support TemplatedPolicies; use a policy, or a service or node identity"
        )
    services, nodes = body.service_identities, body.node_identities
    named = [*(name for each in services for name in each.datacenters), *(each.datacenter for each in nodes)]
    _check_scope(body, filter(None, named), datacenter)
    identities = Identities(
        services=tuple(each.service_name for each in services), nodes=tuple(each.node_name for each in nodes)
    )
    policies = links_from_wire(body.policies)
    return Links(policies=policies, roles=links_from_wire(roles), identities=identities, are_firm=True)


def _check_scope(body: _Body, datacenters: Iterable[str], own: str) -> None:
    """What was meant for somewhere else must not take effect here."""
    for noun, name in (("Namespace", body.namespace), ("Partition", body.partition)):
        if name not in ("", "default"):
            raise InputError(f'{noun} "{printable(name)}" is not supported: there is only "default"')
    for name in datacenters:
        if name.lower() != own.lower():
            raise InputError(f'No path to datacenter "{printable(name)}": this cluster is "{own}"')
