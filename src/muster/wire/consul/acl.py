"""Tokens, policies and roles, as Consul's JSON."""

from typing import Any

from muster.model.acl_policy import GLOBAL_MANAGEMENT, AclPolicy, Role
from muster.model.token import Token
from muster.state.state import State
from muster.wire.acl_fields import record_stamps, role_links_to_wire
from muster.wire.values import timestamp, without_empty

HIDDEN_SECRET = "<hidden>"


def linked_policies(holder: Token | Role) -> tuple[str, ...]:
    """Their names. Consul's management tokens are those that have a certain policy."""
    is_management = isinstance(holder, Token) and holder.type == "management"
    return (GLOBAL_MANAGEMENT, *holder.policies) if is_management else holder.policies


def policy_stub(policy: AclPolicy) -> dict[str, Any]:
    return {**_named(policy), "Datacenters": None}


def policy_to_wire(policy: AclPolicy) -> dict[str, Any]:
    return {**_named(policy), "Rules": policy.rules}


def role_to_wire(state: State, datacenter: str, role: Role) -> dict[str, Any]:
    return {**_named(role), **_links(state, datacenter, role)}


def token_stub(state: State, datacenter: str, token: Token) -> dict[str, Any]:
    optional = {"Roles": role_links_to_wire(state, token), "ExpirationTime": timestamp(token.expiration_time)}
    return {
        "AccessorID": token.accessor_id,
        "Description": token.name,
        **_links(state, datacenter, token),
        **without_empty(optional),
        "Local": not token.is_global,
        "CreateTime": timestamp(token.create_time),
        **record_stamps(token),
    }


def token_to_wire(state: State, datacenter: str, token: Token, secret: str = HIDDEN_SECRET) -> dict[str, Any]:
    return {**token_stub(state, datacenter, token), "SecretID": secret}


def _named(record: AclPolicy | Role) -> dict[str, Any]:
    return {"ID": record.id, "Name": record.name, "Description": record.description, **record_stamps(record)}


def _links(state: State, datacenter: str, holder: Token | Role) -> dict[str, Any]:
    policies = filter(None, map(state.acl_policies.get, linked_policies(holder)))
    links = {
        "Policies": [{"ID": each.id, "Name": each.name} for each in policies],
        "ServiceIdentities": [{"ServiceName": name} for name in holder.identities.services],
        "NodeIdentities": [{"NodeName": name, "Datacenter": datacenter} for name in holder.identities.nodes],
    }
    return without_empty(links)
