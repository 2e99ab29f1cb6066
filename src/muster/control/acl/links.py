"""What a token or a role is linked to."""

import re
from collections.abc import Sized
from typing import NamedTuple

from msgspec import Struct

from muster.control.acl.checks import MAX_LINKS, check_name
from muster.control.refusal import RefusedError
from muster.model.acl_policy import BUILT_IN_POLICIES, AclPolicy, Role
from muster.model.token import Identities
from muster.state.state import State

_IDENTITY = re.compile("[A-Za-z0-9_][A-Za-z0-9_.-]{0,255}")


class Link(NamedTuple):
    """The id counts, if there is one."""

    id: str = ""
    name: str = ""


class Links(Struct, frozen=True, kw_only=True):
    policies: tuple[Link, ...] = ()
    roles: tuple[Link, ...] = ()
    identities: Identities | None = None  # None keeps them: Nomad's API has no word for them.
    are_firm: bool = False


def find_policy(state: State, link: Link) -> AclPolicy | None:
    if link.id:
        return next(iter(state.acl_policies.by("id", link.id)), None)
    return state.acl_policies.get(link.name)


def find_role(state: State, link: Link) -> Role | None:
    if link.id:
        return state.roles.get(link.id)
    return next(iter(state.roles.by("name", link.name)), None)


def policy_names(state: State, links: Links, *, must_exist: bool) -> tuple[str, ...]:
    _check_count(links.policies, "policies")
    names = []
    for link in links.policies:
        if policy := find_policy(state, link):
            names.append(policy.name)
        elif must_exist:
            raise RefusedError(f"cannot find policy {(link.id or link.name)[:150]!r}")
        else:
            if link.name not in BUILT_IN_POLICIES:
                check_name(link.name, "policy")
            names.append(link.name)
    return tuple(dict.fromkeys(names))


def role_ids(state: State, links: Links) -> tuple[str, ...]:
    _check_count(links.roles, "roles")
    ids = []
    for link in links.roles:
        if (role := find_role(state, link)) is None:
            raise RefusedError(f"cannot find role {(link.id or link.name)[:150]!r}")
        ids.append(role.id)
    return tuple(dict.fromkeys(ids))


def identities_after(links: Links, former: Identities) -> Identities:
    if (wanted := links.identities) is None:
        return former
    for noun, names in (("service", wanted.services), ("node", wanted.nodes)):
        _check_count(names, f"{noun} identities")
        for name in names:
            if not _IDENTITY.fullmatch(name):
                raise RefusedError(
                    f"{noun} identity {name[:150]!r} has an invalid name: "
                    "it takes 1 to 256 letters, digits, dots, - or _"
                )
    return Identities(services=tuple(sorted(set(wanted.services))), nodes=tuple(sorted(set(wanted.nodes))))


def _check_count(links: Sized, nouns: str) -> None:
    if len(links) > MAX_LINKS:
        raise RefusedError(f"a token or a role has at most {MAX_LINKS} {nouns}")
