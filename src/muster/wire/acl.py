"""Tokens, policies and roles, to and from Nomad's JSON."""

from typing import Any

from msgspec import Struct, field

from muster.control.acl.links import Link, Links
from muster.control.acl.roles import RoleOrder
from muster.control.acl.tokens import TokenOrder
from muster.model.access import Workload
from muster.model.acl_policy import GLOBAL_MANAGEMENT, AclPolicy, Role
from muster.model.token import Token
from muster.state.state import State
from muster.text.duration import format_duration
from muster.wire.acl_fields import (
    ZERO_TIME,
    LinkBody,
    expiration_from_wire,
    lifetime_from_wire,
    links_from_wire,
    record_stamps,
    role_links_to_wire,
)
from muster.wire.decode import InputError
from muster.wire.values import timestamp


class BootstrapBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    """Consul's is the same."""

    bootstrap_secret: str = ""


class BindingBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    namespace: str = ""
    job_id: str = field(default="", name="JobID")
    group: str = ""
    task: str = ""


class PolicyBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    name: str = ""
    description: str = ""
    rules: str = ""
    binding: BindingBody = field(default=BindingBody(), name="JobACL")


class RoleBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    id: str = field(default="", name="ID")
    name: str = ""
    description: str = ""
    policies: tuple[LinkBody, ...] = ()


class TokenBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    accessor_id: str = field(default="", name="AccessorID")
    name: str = ""
    type: str = ""
    policies: tuple[str, ...] = ()
    roles: tuple[LinkBody, ...] = ()
    is_global: bool | None = field(default=None, name="Global")
    expiration_time: str = ""
    lifetime: str | int = field(default=0, name="ExpirationTTL")


def binding_from_wire(body: BindingBody) -> Workload | None:
    if body == BindingBody():
        return None
    return Workload(namespace=body.namespace, job_id=body.job_id, group=body.group, task=body.task)


def role_from_wire(body: RoleBody) -> RoleOrder:
    if not body.policies:
        raise InputError("a role needs at least one policy")
    links = Links(policies=tuple(Link(name=each.name) for each in body.policies))
    return RoleOrder(id=body.id, name=body.name, description=body.description, links=links)


def token_from_wire(body: TokenBody) -> TokenOrder:
    if body.type not in ("client", "management"):
        raise InputError("token type must be client or management")
    if body.type == "client" and not (body.policies or body.roles):
        raise InputError("client token missing policies or roles")
    if body.type == "management" and (body.policies or body.roles):
        raise InputError("management token cannot be associated with policies or roles")
    if GLOBAL_MANAGEMENT in body.policies:
        raise InputError(f'a client token cannot have "{GLOBAL_MANAGEMENT}"; make a management token')
    return TokenOrder(
        accessor_id=body.accessor_id,
        name=body.name,
        is_management=body.type == "management",
        links=Links(
            policies=tuple(Link(name=name) for name in body.policies), roles=links_from_wire(body.roles)
        ),
        is_global=body.is_global,
        expiration_time=expiration_from_wire(body.expiration_time),
        lifetime=lifetime_from_wire(body.lifetime),
    )


def policy_stub(policy: AclPolicy) -> dict[str, Any]:
    to = policy.bound_to
    binding = to and {"Namespace": to.namespace, "JobID": to.job_id, "Group": to.group, "Task": to.task}
    return {
        "Name": policy.name,
        "Description": policy.description,
        "JobACL": binding,
        **record_stamps(policy),
    }


def policy_to_wire(policy: AclPolicy) -> dict[str, Any]:
    return {**policy_stub(policy), "Rules": policy.rules}


def role_to_wire(role: Role) -> dict[str, Any]:
    return {
        "ID": role.id,
        "Name": role.name,
        "Description": role.description,
        "Policies": [{"Name": name} for name in role.policies],
        **record_stamps(role),
    }


def token_stub(state: State, token: Token) -> dict[str, Any]:
    is_client = token.type == "client"  # Through Consul's API a management token can have links too.
    return {
        "AccessorID": token.accessor_id,
        "Name": token.name,
        "Type": token.type,
        "Policies": token.policies if is_client else None,
        "Roles": (role_links_to_wire(state, token) or None) if is_client else None,
        "Global": token.is_global,
        "CreateTime": timestamp(token.create_time),
        "ExpirationTime": timestamp(token.expiration_time),
        **record_stamps(token),
    }


def token_to_wire(state: State, token: Token, secret: str = "") -> dict[str, Any]:
    lifetime = format_duration(token.lifetime) if token.lifetime else ""
    return {**token_stub(state, token), "SecretID": secret, "ExpirationTTL": lifetime}


def stand_in_token(accessor_id: str, name: str, policies: list[str] | None) -> dict[str, Any]:
    """What Nomad shows to a request that has no token."""
    return {
        **dict.fromkeys(("Roles", "Hash", "ExpirationTime")),
        "AccessorID": accessor_id,
        "SecretID": "",
        "Name": name,
        "Type": "client",
        "Policies": policies,
        "Global": False,
        "CreateTime": ZERO_TIME,
        "ExpirationTTL": "",
        "CreateIndex": 0,
        "ModifyIndex": 0,
    }
