"""Delete a key, or all that start with a prefix."""

from muster.cli.command import argument, switch
from muster.cli.consul_command import consul_command
from muster.cli.kv.store import (
    cas_mistake,
    cas_switch,
    change_key,
    datacenter_option,
    fail,
    modify_index_option,
)
from muster.cli.output import one_line, say
from muster.client.http import ConsulClient


@consul_command("muster kv delete app/port\nmuster kv delete -recurse app/")
@cas_switch
@modify_index_option
@switch("-recurse", "Delete every key that starts with KEY. Without KEY, that is all of them.")
@datacenter_option
@argument("key", "[KEY]", default="")
def command(
    client: ConsulClient, cas: bool, modify_index: int | None, recurse: bool, datacenter: str, key: str
) -> int:
    key = key.removeprefix("/")
    if not (key or recurse):
        return fail("Error! Missing KEY argument")
    if mistake := cas_mistake(cas, modify_index):
        return fail(mistake)
    if recurse and cas:
        return fail("Cannot specify both -cas and -recurse!")
    verb = "delete-tree" if recurse else "delete-cas" if cas else "delete"
    if not change_key(client, datacenter, verb, key, Index=modify_index or 0):
        return fail(f"Error! Did not delete key {key}: CAS failed")
    say(one_line(f"Success! Deleted {'keys with prefix' if recurse else 'key'}: {key}"))
    return 0
