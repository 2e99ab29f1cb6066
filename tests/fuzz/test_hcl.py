"""Whatever the text, HCL gives a value that JSON can hold, or an HclError with a place."""

import json
import re
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muster.hcl.errors import HclError
from muster.hcl.evaluator import constant, evaluate_as
from muster.hcl.functions.library import FUNCTION_NAMES
from muster.hcl.json_reader import parse_json
from muster.hcl.legacy import parse_legacy
from muster.hcl.limits import MAX_STRING_CHARACTERS
from muster.hcl.parser import parse
from muster.hcl.scope import Context, Scope
from muster.hcl.values import to_plain
from tests.fuzz.fuzzing import RANDOMS, allocating_at_most, damaged, fuzz, soup
from tests.fuzz.hcl_grammar import DATA, EXPRESSIONS, FRAGMENTS, FUNCTIONS, NUMBERS, STRINGS, VALUES, literal
from tests.fuzz.values import with_an_odd_literal

SAMPLES = [path.read_text() for path in sorted(Path(__file__).parents[1].glob("compat/job_files/*.hcl"))]
CALLS = re.findall(r'\b\w+\((?:"(?:[^"\\]|\\.)*"|[^()"])*\)', "".join(SAMPLES))
SIGNATURES = {
    name: import_module(f"muster.hcl.functions.{FUNCTION_NAMES[name]}").FUNCTIONS[name] for name in FUNCTIONS
}


def value_of(expression, **variables):
    context = Context(random_bytes=bytes, undefined=lambda reference: reference.text)
    node = parse(f"value = {expression}\n", "f").attributes["value"].expression
    return evaluate_as(to_plain, node, Scope(context, variables))


def check(read, *arguments, **named):
    try:
        return read(*arguments, **named)
    except HclError as error:
        assert re.fullmatch(r"f:\d+:\d+: .{5,3000}", str(error)) and str(error).isprintable(), arguments
    except Exception as error:
        error.add_note(f"Given {arguments!r:.2000}")
        raise


def check_expression(expression):
    value = check(value_of, expression)
    assert json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode()) == value


def call_of(name, by_kind, random):
    """Mostly with the number and the kinds of arguments that it takes, so that its body is reached."""
    function = SIGNATURES[name]
    conversions = [*function.parameters, *[function.more] * random.randrange(3 if function.more else 1)]
    arguments = []
    for conversion in conversions:
        kind = re.search("strings|list|map|integer|number|string|time|network|$", conversion.__name__)[0]
        kind = {"strings": "list", "integer": "number", "time": "string", "network": "string"}.get(kind, kind)
        arguments.append(
            random.choice(by_kind[kind if kind and random.random() < 0.9 else random.choice([*by_kind])])
        )
    return f"{name}({', '.join(arguments)})"


@fuzz(60)
@given(soup(FRAGMENTS) | damaged(SAMPLES, soup(FRAGMENTS, 3)))
def test_any_text_in_each_syntax(text):
    for read in (parse, parse_legacy, parse_json):
        check(read, text, "f")
    check(parse, f'a = "{text[:200]}"', "f")
    check(parse, f"a = <<-EOT\n{text[:200]}\nEOT\n", "f")


@fuzz(70)
@given(EXPRESSIONS)
def test_any_expression(expression):
    check_expression(expression)


@fuzz(8)
@given(*(st.lists(each, min_size=4, max_size=4) for each in (STRINGS, NUMBERS, VALUES)), RANDOMS)
def test_every_function_with_any_arguments(strings, numbers, others, random):
    by_kind = {
        "string": [*strings, '"10.0.0.0/8"', '"9999-12-31T23:59:59Z"'],
        "number": numbers,
        "list": [f"[{', '.join(each[: random.randrange(4)])}]" for each in (strings, numbers, others)],
        "map": [f"{{a = {others[0]}, ({strings[0]}) = {others[1]}}}", "convert({a = 1}, map(any))"],
        "other": others,
    }
    by_kind["list"] += [f"setunion({each})" for each in by_kind["list"]]
    for name in FUNCTIONS:
        check_expression(call_of(name, by_kind, random))


@fuzz(4)
@given(RANDOMS)
def test_real_calls_with_an_odd_argument(random):
    for call in CALLS:
        check_expression(with_an_odd_literal(call, random))


@pytest.mark.lengthy
@fuzz(1)
@given(st.sampled_from(["a", "é", "\n", "a,", "%v", "%[1]v", "$0", "[", "- ", "a\n"]), NUMBERS, RANDOMS)
def test_no_function_multiplies_large_arguments_beyond_the_limits(piece, number, random):
    """The product of any two of these sizes is many times the bound."""
    variables = {"text": piece * 20_000, "piece": piece, "items": [piece] * 5_000}
    by_kind = {
        "string": ["text", "text", "piece", '""'],
        "number": [number, "20000", "1000000000"],
        "list": ["items", "[text]"],
        "map": ["{(text) = items}"],
    }
    for name in FUNCTIONS:
        call = call_of(name, by_kind, random)
        with allocating_at_most(16 * MAX_STRING_CHARACTERS, call):
            check(value_of, call, **variables)


@fuzz(40)
@given(DATA.filter(lambda data: "e+308" not in repr(data)))
def test_a_value_comes_back_from_each_encoding(data):
    text = literal(data)
    value = value_of(text)
    assert constant(parse_json(json.dumps(value), "f")) == value
    assert value_of(f"jsondecode(jsonencode({text}))") == value
    assert value_of(f"yamldecode(yamlencode({text}))") == value
    assert json.loads(value_of(f"base64decode(base64encode(jsonencode({text})))")) == value
