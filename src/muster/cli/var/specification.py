"""Reads a variable from HCL or JSON. No error quotes the file, since any word of it may be a secret."""

import re
from typing import NamedTuple

from muster.cli.errors import CommandError
from muster.hcl.errors import HclError
from muster.hcl.legacy import parse_legacy
from muster.hcl.syntax import Attribute, Body, Literal

# What "var get" prints beside the fields that count.
_IGNORED = ("createindex", "createtime", "modifytime", "lock")
_BARE_WORD = re.compile(r"[\w.+-]+")


class Specification(NamedTuple):
    items: dict[str, str]
    namespace: str = ""
    path: str = ""
    modify_index: int = 0


def parse_specification(text: str, name: str) -> Specification:
    try:
        body = parse_legacy(text, name)
    except HclError as error:
        raise CommandError(f"{error.source.position(error.offset)}: {_unquoted(error.problem)}") from None
    try:
        return _read(body)
    except HclError as error:
        raise CommandError(str(error)) from None


def _unquoted(problem: str) -> str:
    if problem.startswith('"'):
        return re.sub(r'^".*" (?=must|is |has )', "this ", problem, flags=re.DOTALL)
    return re.split(', but found|, not |(?<=closing line) "', problem)[0]


def _read(body: Body) -> Specification:
    found = Specification({})
    unknown = "a variable has only namespace, path, modify_index and items; items go into the last"
    for attribute in body.attributes.values():
        match attribute.name.lower().replace("_", ""):
            case "namespace":
                found = found._replace(namespace=_text(attribute))
            case "path":
                found = found._replace(path=_text(attribute))
            case "modifyindex":
                if not re.fullmatch("[0-9]{1,19}", index := _text(attribute)):
                    raise attribute.error("the modify index must be a whole number")
                found = found._replace(modify_index=int(index))
            case "items":
                raise attribute.error("items must hold keys with their values, in braces")
            case key if key not in _IGNORED:
                raise attribute.error(unknown)
    for block in body.blocks:
        if block.name.lower() == "items":
            for nested in block.body.blocks:
                raise nested.error("this value must be text, in double quotes")
            found.items.update({key: _text(each) for key, each in block.body.attributes.items()})
        elif block.name.lower() not in _IGNORED:
            raise block.error(unknown)
    return found


def _text(attribute: Attribute) -> str:
    """A number stands for the digits that were written, so that 0123 does not become 83."""
    value = attribute.expression
    if not isinstance(value, Literal) or value.value is None:
        raise attribute.error("this value must be text, in double quotes")
    if isinstance(value.value, str):
        return value.value
    word = _BARE_WORD.match(value.source.text, value.offset)
    assert word
    return word[0]
