"""The host's users, by the names that jobs give them."""

import grp
import os
import pwd
import re
from typing import NamedTuple

_NUMBER = re.compile(r"[0-9]{1,9}")


class Account(NamedTuple):
    uid: int
    gid: int
    groups: tuple[int, ...] = ()
    name: str = ""  # Empty for a number that the host has no entry for.
    home: str = "/"


def find_account(user: str) -> Account:
    """Of "user" or "user:group", each a name or a number. May block. Raises LookupError with the cause."""
    name, _, group = user.partition(":")
    try:
        entry = pwd.getpwuid(int(name)) if _NUMBER.fullmatch(name) else pwd.getpwnam(name)
        groups = tuple(os.getgrouplist(entry.pw_name, entry.pw_gid))
        account = Account(entry.pw_uid, entry.pw_gid, groups, entry.pw_name, entry.pw_dir)
    except (KeyError, ValueError):
        if not _NUMBER.fullmatch(name):
            raise LookupError(f"this node has no user {name[:64]!r}") from None
        account = Account(int(name), int(name))
    if not group:
        return account
    try:
        gid = int(group) if _NUMBER.fullmatch(group) else grp.getgrnam(group).gr_gid
    except (KeyError, ValueError):
        raise LookupError(f"this node has no group {group[:64]!r}") from None
    return account._replace(gid=gid, groups=(gid,))


def foreign_group(account: Account) -> str:
    """The name of its main group, if the host has that group and its user is no member. May block."""
    if account.name and account.gid in find_account(account.name).groups:
        return ""
    try:
        return grp.getgrgid(account.gid).gr_name
    except KeyError:
        return ""


def numeric_ids(user: str) -> tuple[int, int]:
    """The user and the group where they are numbers, and else -1: names mean nothing outside an image."""
    name, _, group = user.partition(":")
    return int(name) if _NUMBER.fullmatch(name) else -1, int(group) if _NUMBER.fullmatch(group) else -1
