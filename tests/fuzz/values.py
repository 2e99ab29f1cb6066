"""Numbers and texts at the edges, and the small languages that live inside strings."""

import json
import re

from hypothesis import strategies as st

from tests.fuzz.fuzzing import damaged, soup

INTEGERS = [0, 1, -1, 2, 3, 16, 64, 255, 65535, 65536, 2**31, 10**12, 2**62, 2**63 - 1, -(2**63)]
ODD_TEXTS = ["", " ", "\0", "\n", ".", "..", "/", "a/b", "*", ":", "é", "İß", "²", "\u0663", "\u202e", "😀"]

_SAMPLES = [
    *("a", "web", "a,b", "tag.web@dc1", "web|any", "a/b", "a=1,b=2", "Hello wide_World", "true"),
    *("12", "-0x1F", "0o17", "1_0", "1.5e3", "1e999", "NaN", "-Inf", "18446744073709551616"),
    *("%v %05.1f", "%[2]x %-8q", "%[2]*.[1]*v %#x", "%+.3e|%g", "%c %U %t %T", "%s-%d"),
    *("(a|)", "^(?P<n>\\w+)-(\\d{2,3})$", "(?i)[[:alpha:]]*\\b", "$1${n}$$", "\\C\\pL"),
    *("10.0.0.0/8", "::/0", "fe80::1%eth0/64", "10.0.0.1:80", "[::1]:80", "1h30m", "-1.5s", "1,4-7"),
    *(
        "9999-12-31T23:59:59Z",
        "0001-01-01T00:00:00.5+23:59",
        "YYYY-MM-DD'T'hh ZZZ",
        "2006-01-02 15:04:05.000 MST",
    ),
    *('{"a": [1, 2.5e1, null, "\\u00e9"], "b": {"c": true}}', '["\\ud83d\\ude00", -0]', 'a,b\n1,"2"\n'),
    *("a: &x [b, {c: 1}]\nd: *x\n", "<<: {a: 1}\n? [b]\n: !!binary YQ==", "- |\n  a\n- 2001-01-01\n- 0x1f"),
    *("{1: a, ~: b, c/d: [], .nan: {}, c: 1}", '- !!int "1"\n- !!float 1:30\n- "\\U0001F600"'),
    *("YWJj", "/w==", "MFRGG===", "6ba7b810-9dad-11d1-80b4-00c04fd430c8", "dns", "a|int", "@daily"),
    *("GetAllInterfaces | limit 1", 'GetPrivateInterfaces | include "network" "10.0.0.0/8" | attr "address"'),
    *('GetAllInterfaces | sort "-size,name" | offset -1 | join "name" " "', 'GetInterfaceIP "eth0"'),
]
_FRAGMENTS = [*ODD_TEXTS, *"{}[]()\"'\\%$|,-+!&#@=?09ex\t\r", "999999999", "- ", ": ", "{1000}", "\\ud800"]

TEXTS = st.one_of(
    st.sampled_from(_SAMPLES),
    damaged(_SAMPLES, soup(_FRAGMENTS, 2)),
    st.sampled_from(ODD_TEXTS),
    st.text(max_size=6),
)

_LITERAL = re.compile(r'"(?:[^"\\]|\\.)*"|(?<![\w.])-?\d[\d.]*')


def with_an_odd_literal(source, random):
    """Everything else in it still works, so the odd value gets far."""
    literals = list(_LITERAL.finditer(source))
    if not literals:
        return source
    old = random.choice(literals)
    if not old[0].startswith('"'):
        new = str(random.choice([*INTEGERS, -0.5, 1e308]))
    elif random.random() < 0.3:
        new = json.dumps(random.choice(_SAMPLES + ODD_TEXTS), ensure_ascii=False)
    else:
        start = random.randrange(1, len(old[0]))
        end = min(start + random.choice((0, 0, 1, 3)), len(old[0]) - 1)
        piece = random.choice([*_FRAGMENTS, old[0][start:end]]) * random.choice((1, 1, 1, 2, 400))
        new = old[0][:start] + json.dumps(piece, ensure_ascii=False)[1:-1] + old[0][end:]
    return source[: old.start()] + new + source[old.end() :]


def json_of(texts, keys):
    numbers = st.sampled_from([*INTEGERS, 2**64, 0.5, 1e308])
    return st.recursive(
        st.none() | st.booleans() | numbers | texts,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=5,
    )
