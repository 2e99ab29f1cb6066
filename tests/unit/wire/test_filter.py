"""The filter language, on one row."""

import subprocess
import sys

import pytest

from muster.wire.decode import InputError
from muster.wire.filter import compile_filter

ROW = {
    "Node": {"Node": "n1", "Meta": None, "TaggedAddresses": {"lan": "10.0.0.1"}},
    "Service": {
        "Service": "web",
        "Port": 80,
        "Tags": ("a", "b"),
        "Ports": [80, 443],
        "Address": "",
        "Share": 0.5,
        "EnableTagOverride": False,
        "Meta": {"env": "prod", "a/b~c": "odd", "in": 'é"\n', "Meta": "inner"},
        "Proxy": {"Config": {"nested": {"depth": 2}}},
    },
    "Checks": [
        {"Status": "passing", "ServiceTags": ["a"], "Notes": ""},
        {"Status": "critical", "ServiceTags": None, "Notes": ""},
    ],
    "Nothing": [],
    "notes": "starts like a keyword",
}

HOLDS = r"""
Service.Service == web
Service.Service=="web"
Service["Service"] == `web`
"/Service/Service" == "w\x65\142"
"/Service/Meta/a~1b~0c" == odd
Service.Meta.in == "\u00e9\"\n"
Service.Meta.in == "\xc3\xa9\"\n"
Service.Meta.Meta == inner
Service.Service != Service.Service
Service.Port == 80
Service.Port == "0x50"
Service.Port == "0120"
Service.Port != -1
Service.Share == 0.5
Service.EnableTagOverride == F
a in Service.Tags
c not in Service.Tags
Service.Tags contains "b"
Service.Tags not contains "ab"
443 in Service.Ports
we in Service.Service
env in Service.Meta
prod not in Service.Meta
Service.Address is empty
Service.Tags is not empty
Nothing is empty
Node.Meta is empty
Node.Meta is nil
Nothing is not nil
Service.Service matches `^w\w+$`
Service.Service matches "e"
Service.Service not matches "^e"
Service.Tags.1 == b
"/Checks/1/Status" == critical
Service.Tags.2 != b
Service.Meta.missing != ""
Service.Meta.missing is empty
Service.Meta.missing not matches ".*"
x not in Service.Meta.missing
Node.Meta.missing != x
Node.TaggedAddresses.wan != x
Service.Proxy.Config.nested.missing != 2
Service.Kind == ""
Service.Connect.Native == false
Service.Proxy.LocalServicePort == 0
Service.TaggedAddresses.lan.Port != 0
Checks.Status == passing
Checks.Status != passing
a in Checks.ServiceTags
Checks.ServiceTags is empty
notes contains keyword
not not Service.Port == 80
Service.Port == 80 or Service.Port == 1 and Service.Port == 2
not Service.Port == 80 or Service.Port == 80
not ((Service.Port == 80 or Service.Port == 1) and Service.Port == 2)
any Service.Tags as tag { tag == b }
all Service.Tags as tag { tag matches "^[ab]$" and Service.Port == 80 }
any Service.Tags as i, tag { i == 1 and tag == b }
any Service.Meta as key { key == env }
any Service.Meta as _, value { value == prod }
any Service.Meta as key, _ { key == env }
any Checks as c { any c.ServiceTags as c { c == a } and c.Status == passing }
all Nothing as each { each == 1 }
all Node.Meta as key { key == x }
"""
FAILS = r"""
Service.Service == Web
Service.Meta.missing == ""
Service.Meta.missing is not empty
Service.Meta.missing matches ".*"
Service.TaggedAddresses.lan.Port == 0
Service.Kind == "connect-proxy"
Service.Tags.99999999999999999999 == a
Checks.Status == warning
not Checks.Status == passing
Nothing.Status == passing
Nothing.Status != passing
all Checks as check { check.Status == passing }
any Checks as check { check.Status == critical and a in check.ServiceTags }
any Nothing as each { each == 1 }
"""


@pytest.mark.parametrize("text", HOLDS.strip().splitlines())
def test_holds(text):
    assert compile_filter(text)(ROW) is True
    assert compile_filter(f"not ({text})")(ROW) is False


@pytest.mark.parametrize("text", FAILS.strip().splitlines())
def test_fails(text):
    assert compile_filter(text)(ROW) is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "it ends where a selector or a value must follow"),
        ("Port", "it ends where an operator"),
        ("Port = 1", "expected an operator (==, !=, in, contains, matches or is empty) at character 6 (= 1)"),
        ("(Port == 1", 'it ends where "and", "or" or ")" must follow'),
        ("Port == 1 && Port == 2", 'expected "and" or "or" at character 11'),
        ("Port is full", 'expected "empty" or "nil" at character 9'),
        ("Name == web-1", "Put such a value in double quotes"),
        ("Name == 10.0.0.1", "Put such a value in double quotes"),
        ("Name == 'web'", "Put such a value in double quotes"),
        ('Name == "web', 'the quote at character 9 ("web) is not closed'),
        ('"web" == Name', '"web" is a value, and a selector must stand there'),
        ('Name in "web"', '"web" is a value'),
        (r'Name matches "\w"', "Between back quotes, a backslash is plain"),
        (r'Name == "\ud800"', "has an escape that is not valid"),
        (r'Name == "\UFFFFFFFF"', "has an escape that is not valid"),
        ('Name == "\ud800"', "it is not valid UTF-8"),
        ('Name matches "("', '"(" is not a valid pattern: missing )'),
        (r"Name matches `\pL{1000}`", "pattern too large"),
        ("any Tags as a, a { a == 1 }", 'the two names after "as" are both "a"'),
        pytest.param("a == " + "b" * 8192, "longer than 8,192 characters", id="long"),
        pytest.param("not " * 2000 + "a == b", "nested more than 32 levels", id="deep"),
        pytest.param(" or ".join(["a == b"] * 129), "more than 128 comparisons", id="wide"),
        pytest.param(" or ".join(["a matches b"] * 9), "more than 8 patterns", id="patterns"),
        pytest.param("a matches " + "b" * 1025, "a pattern is longer than 1,024", id="long pattern"),
    ],
)
def test_text_that_is_refused(text, message):
    with pytest.raises(InputError, match=r"^Invalid filter: ") as raised:
        compile_filter(text)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Servce.Port == 1", 'a row of this list has no field "Servce". Did you mean "Service"?'),
        ("Service.port == 1", '"Service" has no field "port". Did you mean "Port"?'),
        ("Service.Knid == 1", 'Did you mean "Kind"?'),
        ("Checks.Xyz == 1", "It has Notes, ServiceTags, Status."),
        ("any Checks as check { chek.Status == 1 }", 'Did you mean "check"?'),
        ("any Checks as c { c.Notes == `` } and c.Notes == ``", 'has no field "c"'),
        ("Service.Port.Number == 1", '"Service.Port" is a number, so it has no "Number"'),
        ("Service.Port == eighty", 'is a number, and it cannot be compared with "eighty"'),
        ("Service.EnableTagOverride == no", 'is true or false, and it cannot be compared with "no"'),
        ("Service.Tags == a", 'is a list, and == and != cannot compare it. Use "in"'),
        ("8 in Service.Port", "nothing is in it"),
        ("passing in Checks", 'Use "any"'),
        ("Service.Port is empty", "it cannot be empty"),
        ("Service.Tags matches a", "no pattern can match it"),
        ("any Service.Port as p { p == 1 }", "any and all need a list or a map"),
        ("all Checks as c { " * 20 + "notes != x" + " }" * 20, "more than 10,000 steps for one row"),
    ],
)
def test_what_does_not_fit_the_row(text, message):
    with pytest.raises(InputError, match=r"^Invalid filter: ") as raised:
        compile_filter(text)(ROW)
    assert message in str(raised.value)


def test_a_pattern_that_would_backtrack_is_answered():
    assert not compile_filter('Output matches "^(a+)+$"')({"Output": "a" * 4096 + "!"})


def test_a_large_pattern_on_a_long_text_is_refused():
    with pytest.raises(InputError, match="steps for one row"):
        compile_filter('Output matches "[ab]*a[ab]{900}c"')({"Output": "ab" * 50_000})


def test_each_row_has_its_own_budget():
    test = compile_filter("all Items as item { item == 1 }")
    assert all(test({"Items": [1] * 4000}) for _ in range(3))


def test_only_the_named_fields_may_be_left_out():
    assert compile_filter('NodeID == ""', frozenset({"NodeID"}))({})
    with pytest.raises(InputError, match='no field "Kind"'):
        compile_filter('Kind == ""', frozenset({"NodeID"}))({})


def test_starting_the_agent_does_not_load_the_parser():
    code = "import sys, muster.agent.main, muster.cli.main, muster.wire.filter; print('lark' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
