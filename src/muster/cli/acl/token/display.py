"""What the token commands share."""

from collections.abc import Sequence

import click

from muster.cli.command import combined, json_switch, option
from muster.cli.formats import timestamp
from muster.cli.output import fields, records, say, say_json, say_section
from muster.client.http import Json

token_options = combined(
    option("-name", "NAME", "What the token is for."),
    option(
        "-type",
        "client|management",
        "A client token has policies and roles. A management token may do everything.",
        "kind",
        type=click.Choice(["client", "management"]),
    ),
    option("-policy", "NAME", "A policy of the token. May be repeated.", "policies", multiple=True),
    option(
        "-role-id", "ID", "A role of the token. May be repeated.", "role_ids", multiple=True, completes="ROLE"
    ),
    option(
        "-role-name", "NAME", "The same, by its name.", "role_names", multiple=True, completes="ROLE_NAME"
    ),
    json_switch,
)


def role_links(ids: Sequence[str], names: Sequence[str]) -> list[dict[str, str]]:
    return [*({"ID": each} for each in ids), *({"Name": each} for each in names)]


def say_token(token: Json, as_json: bool) -> None:
    """Muster keeps only a digest of each secret, so most of its answers have none."""
    if as_json:
        say_json(token)
        return
    roles, is_management = token.get("Roles"), token["Type"] == "management"
    facts = {
        "Accessor ID": token["AccessorID"],
        **({"Secret ID": token["SecretID"]} if token.get("SecretID") else {}),
        "Name": token.get("Name"),
        "Type": token["Type"],
        "Global": bool(token.get("Global")),
        "Create Time": timestamp(token.get("CreateTime")),
        "Expiry Time": token.get("ExpirationTime") and timestamp(token["ExpirationTime"]),
        "Create Index": token.get("CreateIndex"),
        "Modify Index": token.get("ModifyIndex"),
        "Policies": "n/a" if is_management else f"[{' '.join(token.get('Policies') or ())}]",
        **({"Roles": "n/a"} if is_management else {}),
    }
    say(fields(facts))
    if not is_management:
        say_section("Roles", records({"ID": each["ID"], "Name": each.get("Name")} for each in roles or ()))
