"""Write the keys that kv export printed."""

# ruff: noqa: N999  # A command's module has the command's name.

import base64
import json

from muster.cli.command import argument, option
from muster.cli.consul_command import consul_command
from muster.cli.errors import CommandError
from muster.cli.kv.store import change_key, datacenter_option, from_base64, read_data
from muster.cli.output import one_line, say
from muster.client.http import MAX_ANSWER_BYTES, ConsulClient, Json
from muster.model.key_limits import MAX_KEY_BYTES, MAX_UNSIGNED, MAX_VALUE_BYTES


@consul_command("muster kv import @app.json")
@option("-prefix", "PREFIX", "A folder to put the keys in.", default="")
@datacenter_option
@argument("data", "DATA", type=str, completes="@FILE")
def command(client: ConsulClient, prefix: str, datacenter: str, data: str) -> None:
    """DATA is the JSON, - for standard input, or @PATH. All of it is checked before any key is written."""
    try:
        document = json.loads(read_data(data, MAX_ANSWER_BYTES))
    except (ValueError, RecursionError) as error:
        raise CommandError(f"the data is not JSON ({error}). To read a file, write @PATH.") from None
    if not isinstance(document, list):
        raise CommandError("the data must be a list, as kv export prints it")
    folder = f"{prefix.strip('/')}/".removeprefix("/")
    entries = [_entry(each, folder, f"entry {number}") for number, each in enumerate(document, 1)]
    for key, flags, value in entries:
        change_key(client, datacenter, "set", key, Flags=flags, Value=base64.b64encode(value).decode())
        say(one_line(f"Imported: {key}"))


def _entry(given: Json, folder: str, where: str) -> tuple[str, int, bytes]:
    fields = {name.lower(): value for name, value in given.items()} if isinstance(given, dict) else {}
    key, flags, text = fields.get("key"), fields.get("flags") or 0, fields.get("value") or ""
    if not (key and isinstance(key, str) and type(flags) is int and isinstance(text, str)):
        raise CommandError(f'{where} must be like {{"key": "a/b", "flags": 0, "value": "BASE64"}}')
    key = folder + key
    encoded = key.encode(errors="replace")
    if key.startswith("/") or len(encoded) > MAX_KEY_BYTES or encoded.decode() != key:
        raise CommandError(f"{where}: a key is up to {MAX_KEY_BYTES} bytes of text, with no slash in front")
    if not 0 <= flags <= MAX_UNSIGNED:
        raise CommandError(f"{where}: flags are from 0 to {MAX_UNSIGNED}")
    value = from_base64(text.encode(errors="replace"), f"the value of {where}")
    if len(value) > MAX_VALUE_BYTES:
        raise CommandError(f"the value of {where} is over {MAX_VALUE_BYTES:,} bytes")
    return key, flags, value
