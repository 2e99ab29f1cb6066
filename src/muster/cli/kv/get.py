"""Print a key's value, or list keys."""

import base64

from muster.cli.command import argument, option, switch
from muster.cli.consul_command import consul_command
from muster.cli.kv.store import datacenter_option, fail, read_keys, stale_switch
from muster.cli.output import copy_bytes, say
from muster.client.http import ConsulClient, Json, Parameter
from muster.text.terminal import printable_line

_DETAILS = ("CreateIndex", "Flags", "Key", "LockIndex", "ModifyIndex", "Session")
_LABEL_WIDTH = 17


@consul_command("muster kv get app/port\nmuster kv get -recurse app/")
@switch("-base64", "Print values in base64.", "in_base64")
@switch("-detailed", "Also print flags, indexes and the session.")
@switch("-keys", "List the keys that start with KEY, up to the next separator.")
@switch("-recurse", "Print every key that starts with KEY, with its value.")
@option("-separator", "TEXT", 'For -keys, by default "/". Empty lists them all.', default="/")
@datacenter_option
@stale_switch
@argument("key", "[KEY]", default="")
def command(
    client: ConsulClient,
    in_base64: bool,
    detailed: bool,
    keys: bool,
    recurse: bool,
    separator: str,
    datacenter: str,
    stale: bool,
    key: str,
) -> int:
    """A value's bytes are passed on unchanged, with a line feed after them."""
    key = key.removeprefix("/")
    query: dict[str, Parameter] = {"dc": datacenter, "stale": stale}
    if keys:
        for name in read_keys(client, key, query | {"keys": True, "separator": separator}):
            say(printable_line(name))
        return 0
    if not (key or recurse):
        return fail("Error! Missing KEY argument")
    found = read_keys(client, key, query | {"recurse": recurse})
    if not (found or recurse):
        return fail(f"Error! No key exists at: {key}")
    for number, each in enumerate(found):
        value = (each["Value"] or "").encode() if in_base64 else base64.b64decode(each["Value"] or "")
        if detailed:
            say(("\n" if number else "") + _details(each))
            value = b"Value".ljust(_LABEL_WIDTH if value else 0) + value
        elif recurse:
            value = printable_line(each["Key"]).encode() + b":" + value
        copy_bytes([value + b"\n"])
    return 0


def _details(record: Json) -> str:
    return "\n".join(printable_line(f"{name:{_LABEL_WIDTH}}{record.get(name, '-')}") for name in _DETAILS)
