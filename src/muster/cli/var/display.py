"""Prints a variable in each of the formats that -out names."""

import json
import sys
from typing import Any

import click

from muster.cli.command import Decorator, option
from muster.cli.formats import timestamp
from muster.cli.output import fields, say, say_json, say_section, sorted_fields
from muster.client.http import Json


def out_option(*formats: str, on_terminal: str) -> Decorator[Any]:
    def default() -> str:
        return on_terminal if sys.stdout and sys.stdout.isatty() else "json"

    help = f"The format; by default {on_terminal} on a terminal, and json elsewhere."
    return option("-out", "|".join(formats), help, type=click.Choice(formats), default=default)


def say_variable(variable: Json, out: str) -> None:
    if out == "json":
        say_json(variable)
    elif out == "hcl":
        say(_as_hcl(variable))
    elif out == "table":
        facts = {
            "Namespace": variable["Namespace"],
            "Path": variable["Path"],
            "Create Time": timestamp(variable.get("CreateTime")),
            "Modify Time": timestamp(variable.get("ModifyTime")),
            "Check Index": variable["ModifyIndex"],
        }
        say(fields(facts))
        say_section("Items", sorted_fields(variable.get("Items")))


def _as_hcl(variable: Json) -> str:
    items = sorted((variable.get("Items") or {}).items())
    return "\n".join(
        [
            f"namespace    = {_quoted(variable['Namespace'])}",
            f"path         = {_quoted(variable['Path'])}",
            f"modify_index = {variable['ModifyIndex']} # A put fails if the variable has changed since.",
            "",
            "items = {",
            *(f"  {_quoted(key)} = {_quoted(value)}" for key, value in items),
            "}",
        ]
    )


def _quoted(text: str) -> str:
    """Within "${ }", HCL 1 takes escapes as they stand, so no "${" is left in the text."""
    escaped = json.dumps(text, ensure_ascii=False).replace("${", "$\\u007b")
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in escaped)
