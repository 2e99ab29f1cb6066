"""List the policies of the token or workload identity in use."""

from contextlib import suppress

from muster.cli.api_command import api_command
from muster.cli.command import json_switch
from muster.cli.output import records, say, say_json
from muster.client.errors import RefusedError
from muster.client.http import Json
from muster.client.nomad import NomadClient

_SCOPES = {"Job ID": "JobID", "Group Name": "Group", "Task Name": "Task"}


@api_command("muster acl policy self")
@json_switch
def command(client: NomadClient, as_json: bool) -> None:
    policies = client.get("acl", "policy", "self") or []
    if as_json:
        say_json(policies)
    elif _is_management(client):
        say("This is a management token. It may do everything, and needs no policy.")
    else:
        say(records(map(_row, policies), "No policies found for this identity."))


def _is_management(client: NomadClient) -> bool:
    with suppress(RefusedError):  # A workload identity is no token.
        return bool(client.get("acl", "token", "self")["Type"] == "management")
    return False


def _row(policy: Json) -> dict[str, object]:
    workload = policy.get("JobACL")
    scopes = {
        title: (workload.get(key) or "<not specified>") if workload else "<unavailable>"
        for title, key in _SCOPES.items()
    }
    return {"Name": policy["Name"], **scopes}
