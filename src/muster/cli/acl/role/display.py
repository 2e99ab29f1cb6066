"""What the role commands share."""

from muster.cli.command import combined, json_switch, option
from muster.cli.output import fields, say, say_json
from muster.client.http import Json

role_options = combined(
    option("-name", "NAME", "The role's name."),
    option("-description", "TEXT", "What the role is for."),
    option("-policy", "NAME", "A policy of the role. May be repeated.", "policies", multiple=True),
    json_switch,
)


def policy_names(role: Json) -> list[str]:
    return [link["Name"] for link in role.get("Policies") or ()]


def role_row(role: Json) -> dict[str, object]:
    return {
        "ID": role["ID"],
        "Name": role["Name"],
        "Description": role.get("Description"),
        "Policies": ",".join(sorted(policy_names(role))),
    }


def say_role(role: Json, as_json: bool) -> None:
    if as_json:
        say_json(role)
    else:
        say(
            fields(
                role_row(role) | {"Create Index": role["CreateIndex"], "Modify Index": role["ModifyIndex"]}
            )
        )
