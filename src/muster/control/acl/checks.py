"""The limits of tokens, policies and roles, and the checks that they share."""

import re
from collections.abc import Sized

from muster.control.refusal import RefusedError
from muster.hcl.errors import quote

MAX_TOKENS = 100_000
MAX_POLICIES = 4_000  # So many stay parsed.
MAX_ROLES = 4_000
MAX_LINKS = 64  # Of each kind, in one token or role.
MAX_TEXT_CHARACTERS = 256

_NAME = re.compile("[A-Za-z0-9_-]{1,128}")
_UUID = re.compile("[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_RESERVED = "00000000-0000-0000-0000-0000000000"  # Consul keeps these for what is built in.


def check_name(name: str, noun: str) -> None:
    if not _NAME.fullmatch(name):
        raise RefusedError(f"invalid name {name[:150]!r}: a {noun}'s has 1 to 128 letters, digits, - or _")


def check_text(text: str, field: str) -> None:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise RefusedError(f"{field} has at most {MAX_TEXT_CHARACTERS} characters")


def check_uuid(text: str, field: str) -> None:
    """The text may be a secret, so the error does not repeat it."""
    if not _UUID.fullmatch(text):
        raise RefusedError(f"{field} is not a valid UUID")
    if text.startswith(_RESERVED):
        raise RefusedError(f"{field} is invalid: UUIDs with the prefix {quote(_RESERVED)} are reserved")


def check_room(table: Sized, most: int, nouns: str) -> None:
    if len(table) >= most:
        raise RefusedError(f"a cluster has at most {most:,} {nouns}; delete some first")
