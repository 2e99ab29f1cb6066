"""Print keys as JSON that kv import reads."""

import json

from muster.cli.command import argument
from muster.cli.consul_command import consul_command
from muster.cli.kv.store import datacenter_option, read_keys, stale_switch
from muster.cli.output import say
from muster.client.http import ConsulClient


@consul_command("muster kv export app/ > app.json")
@datacenter_option
@stale_switch
@argument("prefix", "[PREFIX]", default="")
def command(client: ConsulClient, datacenter: str, stale: bool, prefix: str) -> None:
    found = read_keys(client, prefix, {"dc": datacenter, "stale": stale, "recurse": True})
    entries = [{"key": each["Key"], "flags": each["Flags"], "value": each["Value"] or ""} for each in found]
    say(json.dumps(entries, indent="\t"))
