"""What the unit tests and the comparison with real Nomad share."""

import json
from ipaddress import ip_interface
from pathlib import Path

from muster.model.entry import Entry, Offer, Place
from muster.model.interface import InterfaceAddress
from muster.model.query import Member
from muster.template.parser import parse_template
from muster.template.render import render

ENVIRONMENT = {"FOO": "bar", "EMPTY": ""}
INTERFACES = [InterfaceAddress("eth0", ip_interface("10.0.0.1/8"), ("up",), True)]

_LINES = [
    line
    for line in Path(__file__).with_name("cases.txt").read_text("utf-8").split("\n")
    if line and not line.startswith("#")
]
_CASES = [
    (source.replace("⏎", "\n"), result) for source, result in zip(_LINES[::2], _LINES[1::2], strict=True)
]
RENDERED = {source: json.loads(result[2:]) for source, result in _CASES if result.startswith("= ")}
REFUSED = {source: result[2:] for source, result in _CASES if not result.startswith("= ")}

ENVIRONMENT_FILE = r"""
# A comment
T_PLAIN=a b
 export T_EXPORTED = "x\ty\u00e9\"" # a comment
T_SINGLE='a\n#b'
T_HASH=a#b
T_SPACED_HASH=a #b
T_EMPTY=
T_ONLY_COMMENT= # c
T_MIXED=a"b c"'d e'f
T_AFTER=  "a"  b
T_DOT.AND/SLASH=a\nb
T_DOLLAR=$T_PLAIN
T_PAIR="\ud83d\ude00\/"
T_KEPT=" é "
T_EQUALS=a=b
T_TWICE=1
T_TWICE=2
"""


def rendering(source, answers=None, **options):
    options = {"environment": ENVIRONMENT, "now_ns": 0, **options}
    return render(parse_template(source), answers=answers or {}, **options)


def text_of(source, answers=None, **options):
    return rendering(source, answers, **options).text


def member(number, name="web", tags=()):
    return Member(
        id=f"id-{number:05}",
        name=name,
        node_id="node",
        datacenter="dc1",
        job_id="job",
        allocation_id=f"allocation-{number}",
        address="10.0.0.1",
        port=8000 + number,
        tags=tags,
    )


def entry(node, **offer):
    place = Place(
        id=f"id-{node}",
        name=node,
        address="10.0.0.1",
        datacenter="dc1",
        meta={},
        tagged_addresses={},
        create_index=0,
        modify_index=0,
    )
    return Entry(
        place=place, offer=Offer(id="web", name="web", **offer), checks=(), create_index=0, modify_index=0
    )
