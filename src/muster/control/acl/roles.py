"""Making, changing and deleting roles. Tokens hold a role's id, which no later role gets."""

from msgspec import Struct

from muster.control.acl.checks import MAX_ROLES, check_name, check_room, check_text
from muster.control.acl.links import Link, Links, find_role, identities_after, policy_names
from muster.control.refusal import RefusedError
from muster.model.acl_policy import Role
from muster.model.moment import Moment, new_id
from muster.model.token import Identities
from muster.state.changes import Changes
from muster.state.state import State


class RoleOrder(Struct, frozen=True, kw_only=True):
    id: str = ""  # Empty for a new one.
    name: str
    description: str = ""
    links: Links


def put_role(state: State, moment: Moment, order: RoleOrder) -> Changes:
    check_name(order.name, "role")
    check_text(order.description, "a role's description")
    former = state.roles.get(order.id)
    if order.id and former is None:
        raise RefusedError(f"cannot find role {order.id[:150]!r}")
    if former is None:
        check_room(state.roles, MAX_ROLES, "roles")
    if find_role(state, Link(name=order.name)) not in (None, former):
        raise RefusedError(f'role with name "{order.name}" already exists')
    role = Role(
        id=order.id or new_id(moment.random),
        name=order.name,
        description=order.description,
        policies=policy_names(state, order.links, must_exist=True),
        identities=identities_after(order.links, former.identities if former else Identities()),
        has_firm_links=order.links.are_firm or bool(former and former.has_firm_links),
        create_index=former.create_index if former else moment.index,
        modify_index=moment.index,
    )
    return Changes([role])


def delete_role(state: State, moment: Moment, role_id: str) -> Changes:
    role = state.roles.get(role_id)
    return Changes(delete=[role] if role else [])
