"""Whatever the input, a template gives text within its limit, or a TemplateError with a place."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muster.model.query import KeyQuery, KeysQuery, MembersQuery, Pair, ServiceQuery
from muster.template.environment_file import parse_environment_file
from muster.template.errors import TemplateError
from muster.template.functions.registry import FUNCTIONS
from muster.template.limits import MAX_TEXT_BYTES
from tests.fuzz.fuzzing import RANDOMS, allocating_at_most, damaged, fuzz, soup
from tests.fuzz.values import INTEGERS, TEXTS, json_of, with_an_odd_literal
from tests.unit.template.cases import ENVIRONMENT_FILE, INTERFACES, RENDERED, entry, member, text_of

ANSWERS = {
    MembersQuery("web"): (member(1, tags=("a",)),),
    ServiceQuery("web", "", ("passing",)): (entry("one", meta={"a": "b"}),),
    KeysQuery("a", True): (Pair(key="a/b", value=b"\xff"), Pair(key="a/b/c", value=b"")),
    KeyQuery("a", True): (Pair(key="a", value=b"\xc3"),),
}
_CALLS = [
    'sockaddr "GetAllInterfaces | include `network` `10.0.0.0/8` | exclude `rfc` `6890` | attr `name`"',
    'sockaddr "GetPrivateInterfaces | sort `-size,name` | offset -1 | unique `name` | join `address` `,`"',
    'sockaddr "GetAllInterfaces | include `flags` `up` | include `name` `e.*` | limit 1 | attr `address`"',
    'service "web" | byMeta "a,b|int" | toJSON',
    'tree "a" | byKey | toYAML',
    'nomadService 1 "a" "web"',
    '(index (service "web") 0).Adress',
    'printf "%-+#08.3v %[1]x %q %c %U %*d %.2e" 1.5 "é" 233 233 4 5 1e9',
    'parseYAML "a: &x [1:30, 0o7, .inf, 2001-01-01, !!binary YQ==]\\nb: {<<: {c: *x}}" | toTOML',
]
SAMPLES = [*RENDERED, *(f"{{{{ {call} }}}}" for call in _CALLS * 5)]
FRAGMENTS = [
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
    *("if", "else", "end", "with", "range", "break", "define", "block", "template", "print", *"\"`'\\"),
    *("0x", "1", "_", "e", "i", "+", "-", "é", "\u0663", "\ud800", '"a"', "nil", "{{if 1}}", "{{end}}"),
]


def quoted(text):
    return json.dumps(text, ensure_ascii=False)


DATA = json_of(TEXTS, st.sampled_from(["a", "b", "", "a/b", "é"]))
STRINGS = TEXTS.map(quoted) | st.sampled_from(['"é,\\xff\\n"', '"\\xed\\xa0\\x80"', '(key "a")'])
WHOLE_NUMBERS = st.sampled_from([*map(str, INTEGERS), '(parseUint "18446744073709551615")'])
FRACTIONS = ["2.5", "-0.0", "1e308", "5e-324", "(divide 0.0 0)", "(divide 0.0 1)"]
LISTS = [
    *("(sprig_list)", '(sprig_list 1 nil "a" (sprig_dict))', '(split "," "a,b")'),
    *('(nomadService "web")', '(service "web")', '(tree "a")', "(sprig_list (sprig_list 1) 2.5)"),
]
MAPS = [
    *("(sprig_dict)", '(parseYAML "{1: a, ~: b, c/d: [], .nan: {}, c: 1}")', '(byTag (service "web"))'),
    *('(splitToMap "," "=" "a=1")', '(sprig_dict "a" (sprig_dict "b" nil))', "$loop"),
]
OTHERS = st.one_of(
    st.sampled_from(["nil", "true", "1i", "'a'", "scratch", '(index (nomadService "web") 0)', *FRACTIONS]),
    st.sampled_from([*LISTS, *MAPS, '(index (service "web") 0)', '(index (tree "a") 0)']),
    DATA.map(lambda data: f"(parseJSON {quoted(json.dumps(data))})"),
)
PRELUDE = '{{ $loop := sprig_dict }}{{ $x := sprig_set $loop "a" $loop }}'  # A map that holds itself.

PIPELINES = st.recursive(
    STRINGS | WHOLE_NUMBERS | OTHERS | st.sampled_from([".", "$", "$x", ".a", "$x.Name.a"]),
    lambda inner: st.one_of(
        st.builds("({} {})".format, st.sampled_from([*FUNCTIONS]), st.lists(inner, max_size=3).map(" ".join)),
        st.builds("({} | {})".format, inner, st.sampled_from([*FUNCTIONS])),
        st.builds('(scratch.{} "a" {})'.format, st.sampled_from(["Set", 'MapSet "a"', "SetX"]), inner),
        st.sampled_from(['(scratch.Get "a")', '(scratch.MapValues "a")', '(executeTemplate "t" .)']),
    ),
    max_leaves=3,
)
_BLOCKS = [
    *("<if P>B<else if P>B<end>", "<with $x := P>B<else>B<end>", "<$x = P>B", "B<- P ->B"),
    *("<range $i, $x := P>B<continue><end>", "<range P>B<break><else>B<end>", '<template "t" P>B'),
]


@st.composite
def bodies(draw, depth=2):
    def fill(mark):
        if mark[0] == "P":
            return draw(PIPELINES)
        return draw(bodies(depth - 1)) if mark[0] == "B" else {"<": "{{", ">": "}}"}[mark[0]]

    return re.sub("[PB<>]", fill, draw(st.sampled_from(["a", "<P>", *(_BLOCKS if depth else ())])))


def check(read, source):
    try:
        text = read(source)
    except TemplateError as error:
        assert re.fullmatch(r"line \d+, column \d+: .{5,3000}", str(error)), source
        assert str(error).isprintable()
    except Exception as error:
        error.add_note(f"Given {source!r:.2000}")
        raise
    else:
        assert len((text or "").encode("utf-8", "surrogateescape")) <= MAX_TEXT_BYTES


def rendered(source):
    return text_of(source, ANSWERS, read_interfaces=lambda: INTERFACES)


def call_of(name, by_kind, random):
    """Mostly with the number and the kinds of arguments that it takes, so that its body is reached."""
    function = FUNCTIONS[name]
    kinds = function._kinds
    count = random.randint(function._least, len(kinds) + 2 if function._most is None else function._most)
    wanted = (kinds[min(position, len(kinds) - 1)] for position in range(count))
    chosen = (
        kind if kind in by_kind and random.random() < 0.95 else random.choice([*by_kind]) for kind in wanted
    )
    return " ".join([name, *(random.choice(by_kind[kind]) for kind in chosen)])


@fuzz(100)
@given(soup(FRAGMENTS, 20).map("{{{{{}}}}}".format) | damaged(SAMPLES, soup(FRAGMENTS, 2)))
def test_any_text(source):
    check(rendered, source)


@pytest.mark.lengthy
@fuzz(100)
@given(bodies(), bodies(1))
def test_any_well_formed_template(main, defined):
    check(rendered, f'{{{{define "t"}}}}{PRELUDE}{defined}{{{{end}}}}{PRELUDE}{main}')


@fuzz(5)
@given(*(st.lists(each, min_size=4, max_size=4) for each in (STRINGS, WHOLE_NUMBERS, OTHERS)), RANDOMS)
def test_every_function_with_any_arguments(strings, integers, others, random):
    by_kind = {
        "string": strings,
        "integer": integers,
        "number": [*integers, *FRACTIONS],
        "strings": [f"(sprig_splitList {strings[0]} {strings[1]})"],
        "list": [*LISTS, f"(sprig_list {' '.join(others)})"],
        "map": [*MAPS, f"(sprig_dict {strings[0]} {others[0]} {strings[1]} {others[1]})"],
        "bool": ["true", "false"],
        "other": others,
    }
    for name in FUNCTIONS:
        call = call_of(name, by_kind, random)
        check(rendered, f"{PRELUDE * ('$loop' in call)}{{{{ {call} }}}}")


@fuzz(5)
@given(RANDOMS)
def test_real_templates_with_an_odd_argument(random):
    for source in random.sample(SAMPLES, 60):
        check(rendered, with_an_odd_literal(source, random))


@pytest.mark.lengthy
@fuzz(1)
@given(st.sampled_from(["a", "é", "\n", "a,", "a/", "%v", "%[1]v", "$0", "[", "- "]), WHOLE_NUMBERS, RANDOMS)
def test_no_function_multiplies_large_arguments_beyond_the_limits(piece, number, random):
    """The product of any two of these sizes is many times the bound."""
    text, items = f"(sprig_repeat 20000 {quoted(piece)})", '(split "," (sprig_repeat 5000 "a,"))'
    by_kind = {
        "string": [text, text, quoted(piece), '""'],
        "integer": [number, "20000", "1000000000"],
        "strings": [items],
        "list": [items, f"(sprig_list {text})"],
        "map": [f"(sprig_dict {text} {items})"],
    }
    for name in random.sample([*FUNCTIONS], 100):
        call = call_of(name, by_kind, random)
        with allocating_at_most(16 * MAX_TEXT_BYTES, call):
            check(rendered, f"{{{{ $x := {call} }}}}")


@fuzz(50)
@given(DATA, TEXTS)
def test_a_value_comes_back_from_each_encoding(data, text):
    value = f"parseJSON {quoted(json.dumps(data))}"
    as_json = rendered(f"{{{{ {value} | toJSON }}}}")
    assert json.loads(as_json, parse_int=float) == json.loads(json.dumps(data), parse_int=float)
    for there_and_back in (
        "base64Encode | base64Decode",
        "sprig_b32enc | sprig_b32dec",
        "toJSON | parseJSON",
    ):
        assert rendered(f"{{{{ {quoted(text)} | {there_and_back} }}}}") == text
    as_literal = rendered(f"{{{{ sprig_quote {quoted(text)} }}}}")
    assert rendered(f"{{{{ {as_literal} }}}}") == text


@fuzz(100)
@given(
    damaged(
        [*ENVIRONMENT_FILE.split("\n"), ENVIRONMENT_FILE], st.text("A=\"'\\u0d8# \t\r\n\x85é", max_size=6)
    )
)
def test_any_environment_file(text):
    check(lambda source: "".join(parse_environment_file(source).values()), text)
