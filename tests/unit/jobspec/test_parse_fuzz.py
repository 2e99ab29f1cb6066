"""Whatever the text, the readers give a result that JSON can hold, or raise HclError."""

import json
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from muster.hcl.errors import HclError
from muster.hcl.functions.library import FUNCTION_NAMES
from muster.hcl.legacy import parse_legacy
from muster.jobspec.parse.job_file import parse_job_file

FIXTURES = Path(__file__).parents[2] / "compat/job_files"
SAMPLES = [(FIXTURES / f"{name}.nomad.hcl").read_text() for name in ("language", "whole_schema", "variables")]
FRAGMENTS = [
    *'{}[]()"\\=,.:?*~-!\n #$%\0\ud800é',
    *(
        "${",
        "%{",
        "~}",
        "<<-EOT\n",
        "\nEOT\n",
        "/*",
        "for a in ",
        "if ",
        "=>",
        "...",
        "null",
        "1e9",
        "a",
        '"a"',
    ),
]
ATOMS = [
    *("null", "true", "0", "1", "-1", "2", "0.5", "1e30", "-1e999", "1e-999", "[]", "{}", "runtime.name"),
    *(
        '""',
        '"a"',
        '"é\\n"',
        '"%v %05.1f"',
        '"%[2]x"',
        '"(a|)"',
        '"10.0.0.0/8"',
        '"::/0"',
        '"1h"',
        '"a: [b]"',
    ),
    *(
        '"9999-12-31T23:59:59Z"',
        '"a,b\\n1,2"',
        '"\\u0000"',
        "range(2)",
        "setunion([1])",
        "string",
        "list(any)",
    ),
]
FUZZ = settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def combinations(inner):
    names = st.sampled_from([*sorted(FUNCTION_NAMES.keys() - {"bcrypt"}), "try", "can", "convert"])
    items = st.lists(inner, max_size=3).map(", ".join)
    forms = [
        *(f"({{}} {operator} {{}})" for operator in ("+", "/", "%", "<", "==", "&&")),
        *("{}[{}]", "{}[*][{}]", "(true ? {} : {})", "{{ ({}) = {} }}", '"a${{{}}}${{{}}}"'),
        *("[for k, v in {}: [v, {}]]", "{{for v in {}: v => {}...}}"),
    ]
    return st.one_of(
        st.builds("{}({})".format, names, items),
        st.builds("[{}]".format, items),
        st.builds(str.format, st.sampled_from(forms), inner, inner),
    )


def check(text):
    try:
        job = parse_job_file(text, "f", random_bytes=bytes, variables={"untyped": "a"}, strict=False)
    except HclError as error:
        assert str(error).startswith("f:") and str(error).isprintable()
    else:
        assert json.loads(json.dumps(job, allow_nan=False, ensure_ascii=False).encode()) == job


@FUZZ
@given(
    st.sampled_from(SAMPLES),
    st.randoms(use_true_random=False),
    st.lists(st.sampled_from(FRAGMENTS), max_size=3),
)
def test_damaged_job_files(sample, random, fragments):
    start = random.randrange(len(sample))
    check(sample[:start] + "".join(fragments) + sample[start + random.randrange(8) :])


@FUZZ
@given(st.recursive(st.sampled_from(ATOMS), combinations, max_leaves=8))
def test_expressions(expression):
    check(f'job "j" {{\ntask "t" {{\nconfig {{\nvalue = {expression}\n}}\n}}\n}}')


@FUZZ
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_token_soup(text):
    check(text)
    try:
        assert parse_legacy(text, "f").position.startswith("f:")
    except HclError as error:
        assert str(error).startswith("f:")
