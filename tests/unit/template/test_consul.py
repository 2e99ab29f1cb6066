"""What tests/compat/test_consul_templates.py cannot show: several nodes, waiting, and mistakes."""

import pytest

from muster.model.query import (
    Datacenter,
    DatacenterQuery,
    HostsQuery,
    KeyQuery,
    KeysQuery,
    Pair,
    ServiceQuery,
    TooLarge,
)
from muster.template.errors import TemplateError
from tests.unit.template.cases import INTERFACES, entry, rendering, text_of

ENTRIES = (entry("a"), entry("b"), entry("c", meta={"rank": "first"}))
ANSWERS = {
    DatacenterQuery(): (Datacenter("dc1"),),
    HostsQuery(): tuple(each.place for each in ENTRIES),
    ServiceQuery("web", "", ("passing",)): ENTRIES,
    KeysQuery("big", True): (TooLarge(),),
    KeysQuery("clash", True): (Pair(key="clash/a", value=b"1"), Pair(key="clash/a/b", value=b"2")),
}


@pytest.mark.parametrize(
    ("call", "order"),
    [
        ('service "web"', "abc"),
        ('service "web~_agent"', "bac"),
        ('service "web@dc1~c"', "cab"),
        ('service "web~unknown"', "abc"),
        ('nodes "~_agent"', "bac"),
    ],
)
def test_near_puts_a_node_first(call, order):
    source = f"{{{{ range {call} }}}}{{{{ .Node }}}}{{{{ end }}}}"
    assert text_of(source, ANSWERS, environment={"node.unique.id": "id-b"}) == order


@pytest.mark.parametrize(
    ("source", "query", "name"),
    [
        ('{{ key "/a/b" }}', KeyQuery("a/b", True), "kv.block(a/b)"),
        ('{{ safeLs "a" }}', KeysQuery("a", False), "kv.list(a)"),
        ('{{ safeTree "a" }}', KeysQuery("a", True), "kv.list(a)"),
    ],
)
def test_some_functions_wait_while_their_answer_is_empty(source, query, name):
    waiting = rendering(source, {query: ()})
    assert (waiting.text, [str(each) for each in waiting.awaited]) == (None, [name])
    assert "v" in text_of(source, {query: (Pair(key="a/b", value=b"v"),)})


def test_a_template_that_changes_an_instances_map_changes_no_answer():
    source = '{{ range service "web" }}{{ $_ := sprig_set .ServiceMeta "x" "y" }}{{ end }}done'
    assert (text_of(source, ANSWERS), ENTRIES[0].offer.meta) == ("done", {})


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ('service "web|healthy"', '"healthy" is not a filter; use any, passing'),
        ('service "web" "any" "x"', "is not of the form"),
        ('service "web?ns=other"', "is not of the form"),
        ('service "web@dc9"', 'names another datacenter; the only one is "dc1"'),
        ('key "a@dc9"', "names another datacenter"),
        ('key "@dc1"', "is not of the form"),
        ('key "\\xff"', "is not valid Unicode"),
        ('key (sprig_repeat 1025 "a")', "is longer than 1,024 characters"),
        ('tree "big"', "exceed 4,194,304 bytes"),
        ('tree "clash" | explode', "is both a value and a folder"),
        ('service "web" | explode', "needs a list of keys"),
        ('service "web" | byMeta "rank|int"', "first"),
        ('sockaddr "GetAllInterfaces"', "gives a list; end it with attr"),
        ('sockaddr "GetPrivateIp"', "is not a source such as"),
        ('sockaddr "GetPrivateIP | limit 1"', "after a stage that gives text"),
        ('sockaddr "GetAllInterfaces | attr `ip`"', "is not an attribute; use address"),
        ('sockaddr "GetAllInterfaces | include `network` `ten`"', "is not a network"),
        ('sockaddr "GetAllInterfaces | math `address` `+1`"', "is not include, exclude"),
        ('sockaddr "GetPrivateIP }}{{ GetPublicIP"', "is not a pipeline"),
    ],
)
def test_mistakes(action, message):
    with pytest.raises(TemplateError, match=message):
        text_of(f"{{{{ {action} }}}}", ANSWERS, read_interfaces=lambda: INTERFACES)
