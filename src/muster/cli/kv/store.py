"""What the kv commands share."""

import base64
import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from muster.cli.command import option, switch
from muster.cli.errors import CommandError
from muster.cli.output import complain, one_line
from muster.client.errors import DeniedError, RefusedError
from muster.client.http import ConsulClient, Json, Parameter

UNSIGNED = click.IntRange(0, 2**64 - 1)

datacenter_option = option("-datacenter", "NAME", "Fail unless this is the agent's datacenter.", default="")
stale_switch = switch("-stale", "Take the last known answer if no server can be reached.")
cas_switch = switch("-cas", "Only if the key's ModifyIndex is still -modify-index.")
modify_index_option = option("-modify-index", "INDEX", "The ModifyIndex for -cas.", type=UNSIGNED)


def read_keys(client: ConsulClient, key: str, query: dict[str, Parameter]) -> list[Json]:
    try:
        content, _ = client.fetch("GET", ["kv", *key.removeprefix("/").split("/")], query)
    except RefusedError as error:
        if error.status == 404 and "no route" not in str(error):
            return []
        raise
    return list(json.loads(content))


def change_key(client: ConsulClient, datacenter: str, verb: str, key: str, **fields: Any) -> bool:
    """False if the condition does not hold. A transaction, unlike a plain write, says why it failed."""
    try:
        client.fetch("PUT", ["txn"], {"dc": datacenter}, [{"KV": {"Verb": verb, "Key": key, **fields}}])
    except RefusedError as error:
        if error.status != 409:
            raise
        reason = json.loads(error.content)["Errors"][0]["What"]
        if "Permission denied" in reason:
            raise DeniedError(403, reason) from None
        if not reason.startswith("failed to "):
            raise CommandError(reason) from None
        return False
    return True


def read_data(data: str, limit: int) -> bytes:
    """`-` is standard input, and `@PATH` a file."""
    try:
        if data == "-":
            content = sys.stdin.buffer.read(limit + 1) if sys.stdin else b""
        elif data.startswith("@"):
            with Path(data[1:]).open("rb") as file:
                content = file.read(limit + 1)
        else:
            content = os.fsencode(data)
    except OSError as error:
        raise CommandError(f"cannot read {data.removeprefix('@')}: {error.strerror}") from None
    if len(content) > limit:
        raise CommandError(f"the data is over {limit:,} bytes")
    return content


def from_base64(text: bytes, what: str) -> bytes:
    try:
        return base64.b64decode(b"".join(text.split()), validate=True)
    except ValueError:
        raise CommandError(f"{what} is not base64") from None


def cas_mistake(cas: bool, modify_index: int | None) -> str:
    if cas and modify_index is None:
        return "Must specify -modify-index with -cas!"
    return "Cannot specify -modify-index without -cas!" if modify_index and not cas else ""


def fail(message: str) -> int:
    """In Consul's own words, which scripts look for."""
    complain(one_line(message))
    return 1
