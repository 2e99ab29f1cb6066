"""Write a key, or acquire or release its lock."""

import base64

import click

from muster.cli.command import argument, option, switch
from muster.cli.consul_command import consul_command
from muster.cli.kv.store import (
    UNSIGNED,
    cas_mistake,
    cas_switch,
    change_key,
    datacenter_option,
    fail,
    from_base64,
    modify_index_option,
    read_data,
)
from muster.cli.output import one_line, say
from muster.client.http import ConsulClient

_MAX_DATA_BYTES = 1 << 20  # Room for the largest value in base64.
_SUCCESS = {"lock": "Lock acquired on", "unlock": "Lock released on"}
_FAILURE = {"lock": "Did not acquire lock", "unlock": "Did not release lock"}


@consul_command("muster kv put app/port 8080\nmuster kv put app/config @config.json")
@switch("-acquire", "Take the key's lock for -session.")
@switch("-release", "Give up the lock that -session holds.")
@option("-session", "ID", "The session for -acquire or -release.", default="")
@switch("-base64", "DATA is in base64.", "in_base64")
@cas_switch
@modify_index_option
@option("-flags", "NUMBER", "An unsigned number to keep with the key.", type=UNSIGNED, default=0)
@datacenter_option
@argument("key", "KEY")
@argument("data", "[DATA]", type=str, default="", completes="@FILE")
def command(
    client: ConsulClient,
    acquire: bool,
    release: bool,
    session: str,
    in_base64: bool,
    cas: bool,
    modify_index: int | None,
    flags: int,
    datacenter: str,
    key: str,
    data: str,
) -> int:
    """DATA may be - for standard input, or @PATH for a file. With -cas, an index of 0 only creates."""
    if acquire + release + cas > 1:
        raise click.UsageError("give only one of -acquire, -release and -cas.")
    if (acquire or release) and not session:
        return fail("Error! Missing -session (required with -acquire and -release)")
    if mistake := cas_mistake(cas, modify_index):
        return fail(mistake)
    value = read_data(data, _MAX_DATA_BYTES)
    value = from_base64(value, "DATA") if in_base64 else value
    verb = "lock" if acquire else "unlock" if release else "cas" if cas else "set"
    fields = {"Value": base64.b64encode(value).decode(), "Flags": flags, "Session": session}
    if not change_key(client, datacenter, verb, key, Index=modify_index or 0, **fields):
        return fail("Error! " + _FAILURE.get(verb, f"Did not write to {key}: CAS failed"))
    say(one_line(f"Success! {_SUCCESS.get(verb, 'Data written to')}: {key}"))
    return 0
