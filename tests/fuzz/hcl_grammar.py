"""HCL's expressions, as text."""

import json

from hypothesis import strategies as st

from muster.hcl.functions.library import FUNCTION_NAMES
from tests.fuzz.values import INTEGERS, TEXTS, json_of

# bcrypt is slow on purpose.
FUNCTIONS = sorted(FUNCTION_NAMES.keys() - {"bcrypt"})
FRAGMENTS = [
    *'{}[]()"\\=,.:?*~-!\n\r\t #$%\0\ud800é',
    *("${", "%{", "~}", "<<-EOT\n", "<<EOT\n", "\nEOT\n", "/*", "*/", "//", "=>", "...", "[*]", ".*", "\\u"),
    *("for a in ", "if ", "else", "endif", "endfor", "null", "1e9", "0x", "a", '"a"', "a {\n", "a = ", "f("),
]


def literal(value):
    return (
        json.dumps(value, ensure_ascii=False)
        .replace("${", "$${")
        .replace("%{", "%%{")
        .replace("\\\\", "\\u005c")
        .replace("\\b", "\\u0008")
        .replace("\\f", "\\u000c")
    )


DATA = json_of(TEXTS, st.sampled_from(["a", "b", "", "é"]))
STRINGS = TEXTS.map(literal)
NUMBERS = st.sampled_from([*map(str, INTEGERS), "0.5", "(1/3)", "1e30", "-1e999", "1e-999", "1e308"])
TYPES = st.recursive(
    st.sampled_from(["string", "number", "bool", "any"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["list({})", "set({})", "map({})", "tuple([{}, {}])", "object({{a = {}, b = {}}})"]),
        inner,
        inner,
    ),
    max_leaves=3,
)
_ATOMS = st.sampled_from(
    [
        *("null", "true", "[]", "{}", "runtime.name", "k", "v", "range(2)", "setunion([1])", '["a", "b"]'),
        *("[[1], [null, 2]]", '[{a = 1}, {b = "c"}]', "convert({a = 1}, map(any))", "setunion([[1], []])"),
    ]
)
_FORMS = [
    *(f"({{}} {operator} {{}})" for operator in ("+", "-", "*", "/", "%", "<", "==", "&&")),
    *(
        "{}[{}]",
        "{}[*][{}]",
        "{}.*.a",
        "{}.0",
        "-{}",
        "!{}",
        "(true ? {} : {})",
        "{{ ({}) = {} }}",
        "[{}, {}]",
    ),
    *("[for k, v in {}: [v, {}]]", "{{for v in {}: v => {}...}}", "[for k, v in {}: k if {}]"),
    *('"a${{{}}}${{~ {} ~}}"', '"%{{ for v in {} }}${{{}}}%{{ endfor }}"', '"%{{ if {} }}a%{{ endif ~}}"'),
    *("(<<-EOT\n  a ${{{}}}\n   ${{{}}}\n  EOT\n)", "try({}, {})", "can({})", "concat({}...)"),
]


def _combinations(inner):
    return st.one_of(
        st.builds(str.format, st.sampled_from(_FORMS), inner, inner),
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), st.lists(inner, max_size=3).map(", ".join)),
        st.builds("convert({}, {})".format, inner, TYPES),
    )


VALUES = _ATOMS | NUMBERS | STRINGS | DATA.map(literal)
EXPRESSIONS = st.recursive(VALUES, _combinations, max_leaves=5)
