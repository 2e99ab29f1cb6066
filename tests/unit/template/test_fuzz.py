"""Whatever the input, the only exception is a TemplateError with a place."""

import re

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from muster.model.query import KeysQuery, MembersQuery, Pair, ServiceQuery
from muster.template.environment_file import parse_environment_file
from muster.template.errors import TemplateError
from muster.template.functions.registry import FUNCTIONS
from tests.unit.template.cases import INTERFACES, RENDERED, entry, member, text_of

short_run = settings(max_examples=300, deadline=None, database=None, suppress_health_check=list(HealthCheck))

VALUES = [
    *(
        "nil",
        "true",
        "0",
        "1",
        "-1",
        "3",
        "9223372036854775807",
        "-9223372036854775808",
        "2.5",
        "1e308",
        "1i",
    ),
    *(
        '""',
        '"a"',
        '"web"',
        '"é,\\xff\\n"',
        '"%[2]*.[1]*v %#x"',
        '"(a)|$1"',
        '"[{a: 1}]"',
        '"1e999"',
        '"\ud800"',
    ),
    *("(divide 0.0 0)", "(divide 0.0 1)", '(parseUint "18446744073709551615")', "scratch", "(sprig_list)"),
    *('(sprig_list 1 nil "a" (sprig_dict))', '(split "," "a,b")', '(nomadService "web")', "(sprig_dict)"),
    *('(index (nomadService "web") 0)', '(parseYAML "{1: a, ~: b, c/d: [], .nan: {}, c: 1}")'),
    *('(service "web")', '(tree "a")', '"GetAllInterfaces | limit 1"', '"GetPrivateIP"', '"a|int"'),
]
PIECES = [
    *(
        "{{",
        "}}",
        "{{- ",
        " -}}",
        "/*",
        "*/",
        " ",
        " ",
        "\n",
        "(",
        ")",
        "|",
        ",",
        ":=",
        "=",
        ".",
        ".A",
        "$",
        "$x",
    ),
    *(
        "if",
        "else",
        "end",
        "with",
        "range",
        "break",
        "define",
        "block",
        "template",
        "print",
        '"',
        "`",
        "'",
        "\\",
    ),
    *("0x", "1", "_", "e", "i", "+", "-", "é", "\u0663", "\ud800", '"a"', "nil"),
]


def check(action):
    try:
        text = action()
    except TemplateError as error:
        assert re.fullmatch(r"line \d+, column \d+: .+", str(error))
        assert str(error).isprintable()
    else:
        (text or "").encode("utf-8", "surrogateescape")


def check_template(source):
    answers = {
        MembersQuery("web"): (member(1, tags=("a",)),),
        ServiceQuery("web", "", ("passing",)): (entry("one", meta={"a": "b"}),),
        KeysQuery("a", True): (Pair(key="a/b", value=b"\xff"), Pair(key="a/b/c", value=b"")),
    }
    check(lambda: text_of(source, answers, read_interfaces=lambda: INTERFACES))


@seed(1)
@short_run
@given(st.lists(st.sampled_from(PIECES), max_size=20))
def test_token_soup(pieces):
    check_template("{{" + "".join(pieces) + "}}")


@seed(2)
@short_run
@given(st.sampled_from(list(RENDERED)), st.integers(0, 300), st.integers(0, 5), st.sampled_from(PIECES))
def test_damaged_templates(source, position, length, piece):
    position %= len(source)
    check_template(source[:position] + piece + source[position + length :])


@seed(3)
@settings(short_run, max_examples=40)
@given(st.lists(st.sampled_from(VALUES), max_size=4))
def test_every_function_with_any_arguments(arguments):
    for name in FUNCTIONS:
        check_template(f"{{{{ {name} {' '.join(arguments)} }}}}")


@seed(4)
@short_run
@given(st.text("A=\"'\\u0d8# \t\r\n\x85é", max_size=20))
def test_environment_files(text):
    check(lambda: "".join(parse_environment_file(f"A={text}").values()))
