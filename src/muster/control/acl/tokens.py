"""Making, changing and deleting tokens. Nothing that a token has made is touched."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from muster.control.acl.checks import MAX_TOKENS, check_room, check_text, check_uuid
from muster.control.acl.links import Links, identities_after, policy_names, role_ids
from muster.control.grants import token_with
from muster.control.refusal import RefusedError
from muster.model.acl_policy import GLOBAL_MANAGEMENT
from muster.model.moment import Moment, new_id
from muster.model.token import ANONYMOUS_ACCESSOR, Token, digest_of
from muster.state.changes import Changes
from muster.state.state import State
from muster.text.duration import format_duration


class TokenOrder(Struct, frozen=True, kw_only=True):
    accessor_id: str = ""  # A new token may leave it to chance.
    name: str = ""
    is_management: bool = False  # So is one that is linked to "global-management".
    links: Links = Links()
    is_global: bool | None = None  # None is as it was.
    expiration_time: int = 0
    lifetime: int = 0


def create_token(
    state: State, moment: Moment, order: TokenOrder, digest: str, lifetimes: tuple[int, int]
) -> Changes:
    check_room(state.tokens, MAX_TOKENS, "tokens")
    expiration_time = _expiration_time(order, moment.time, lifetimes)
    return Changes([replace(new_token(state, moment, order, digest), expiration_time=expiration_time)])


def new_token(state: State, moment: Moment, order: TokenOrder, digest: str) -> Token:
    accessor_id = order.accessor_id or new_id(moment.random)
    check_uuid(accessor_id, "AccessorID")
    # An accessor is no secret, so it must never be one.
    if accessor_id in state.tokens or token_with(state, digest_of(accessor_id)):
        raise RefusedError("Invalid Token: AccessorID is already in use")
    if token_with(state, digest) or digest == digest_of(accessor_id):
        raise RefusedError("Invalid Token: SecretID is already in use")
    blank = Token(
        accessor_id=accessor_id,
        secret_digest=digest,
        is_global=bool(order.is_global),
        create_time=moment.time,
        create_index=moment.index,
        modify_index=moment.index,
    )
    return _as_ordered(state, blank, order)


def update_token(state: State, moment: Moment, order: TokenOrder, digest: str = "") -> Changes:
    """`digest` is of the secret that the request repeats, if it does."""
    token = _changeable(state, moment, order.accessor_id)
    if digest not in ("", token.secret_digest):
        raise RefusedError("Changing a token's SecretID is not permitted")
    if order.is_global not in (None, token.is_global):
        raise RefusedError(f"cannot toggle global mode of {token.accessor_id}")
    if order.expiration_time not in (0, token.expiration_time) or order.lifetime not in (0, token.lifetime):
        raise RefusedError(f"cannot change expiration time of {token.accessor_id}")
    changed = replace(_as_ordered(state, token, order), modify_index=moment.index)
    if token.accessor_id == ANONYMOUS_ACCESSOR and changed.type == "management":
        raise RefusedError("the anonymous token cannot be a management token; turn ACLs off instead")
    return Changes([changed])


def clone_token(state: State, moment: Moment, accessor_id: str, name: str, digest: str) -> Changes:
    """The clone ends when the original does."""
    original = _changeable(state, moment, accessor_id)
    check_room(state.tokens, MAX_TOKENS, "tokens")
    check_text(name, "a token's description")
    clone = replace(
        original,
        accessor_id=new_id(moment.random),
        secret_digest=digest,
        name=name or original.name,
        create_time=moment.time,
        create_index=moment.index,
        modify_index=moment.index,
    )
    return Changes([clone])


def delete_token(state: State, moment: Moment, accessor_id: str) -> Changes:
    if accessor_id == ANONYMOUS_ACCESSOR:
        raise RefusedError("Delete operation not permitted on the anonymous token")
    token = state.tokens.get(accessor_id)
    return Changes(delete=[token] if token else [])


def _changeable(state: State, moment: Moment, accessor_id: str) -> Token:
    if (token := state.tokens.get(accessor_id)) is None:
        raise RefusedError("cannot find token: none has this accessor")  # What was given may be a secret.
    if token.type == "join":
        raise RefusedError("a join token cannot be changed or cloned; make another")
    if token.has_expired(moment.time):
        raise RefusedError("cannot find token: it has expired")
    return token


def _as_ordered(state: State, token: Token, order: TokenOrder) -> Token:
    check_text(order.name, "a token's name or description")
    links, are_firm = order.links, order.links.are_firm or token.has_firm_links
    policies = policy_names(state, links, must_exist=are_firm)
    kind: Literal["client", "management"] = (
        "management" if order.is_management or GLOBAL_MANAGEMENT in policies else "client"
    )
    return replace(
        token,
        name=order.name,
        type=kind,
        policies=tuple(name for name in policies if name != GLOBAL_MANAGEMENT),
        roles=role_ids(state, links),
        identities=identities_after(links, token.identities),
        has_firm_links=are_firm,
    )


def _expiration_time(order: TokenOrder, now: int, lifetimes: tuple[int, int]) -> int:
    if not (order.lifetime or order.expiration_time):
        return 0
    if order.lifetime and order.expiration_time:
        raise RefusedError("ExpirationTTL and ExpirationTime cannot both be set")
    lifetime, (shortest, longest) = order.lifetime or order.expiration_time - now, lifetimes
    if lifetime < shortest:
        bound = f"less than {format_duration(shortest)} in the future (acl.token_min_expiration_ttl)"
    elif lifetime > longest:
        bound = f"more than {format_duration(longest)} in the future (acl.token_max_expiration_ttl)"
    else:
        return now + lifetime
    raise RefusedError(f"expiration time cannot be {bound}, and was {format_duration(lifetime)}")
