"""What each reader is shown of the catalog and the keys. The rules themselves are compared with Consul's."""

import msgspec
import pytest

from muster.acl.answers import visible, visible_to_agent
from muster.acl.permissions import EVERYTHING, Permissions
from muster.acl.rule_text import parse_rules
from muster.model.access import Grant
from muster.model.entry import Entry, HealthCheck, Offer, Place
from muster.model.query import (
    AddressQuery,
    ConsulNamesQuery,
    Datacenter,
    DatacenterQuery,
    EntriesQuery,
    HostPage,
    HostQuery,
    HostsQuery,
    KeyQuery,
    KeysQuery,
    MembersQuery,
    NamesQuery,
    NodeQuery,
    Pair,
    PublicQuery,
    ServiceName,
    ServicePage,
    ServiceQuery,
    ServicesQuery,
    TooLarge,
)
from muster.model.secret_query import Withheld


def may(text="", namespace=""):
    return Permissions(Grant(rules=parse_rules(text), own_namespace=namespace))


def rule(kind, name, level="read"):
    return f'{kind} "{name}" {{ policy = "{level}" }}\n'


def place(name):
    fields = {"meta": {"rack": "private"}, "tagged_addresses": {}, "create_index": 1, "modify_index": 1}
    return Place(id="private", name=name, address="private", datacenter="dc1", **fields)


def entry(service_id, node, namespace):
    check = HealthCheck(id="c", name="c", status="warning", service_id=service_id, output="private")
    offer = Offer(id=service_id, name="web", address="private")
    return Entry(
        place=place(node), offer=offer, checks=(check,), create_index=1, modify_index=1, namespace=namespace
    )


OURS, THEIRS, AGENTS = entry("ours", "a", "blue"), entry("theirs", "b", "red"), entry("agent's", "b", "")
ENTRIES = (OURS, THEIRS, AGENTS)
NAME = ServiceName(name="web", tags=("x", "y"), tags_by_namespace=(("blue", ("x",)), ("red", ("y",))))
HOST = HostPage(place=place("b"), checks=(), entries=(THEIRS, AGENTS))
ANSWERS = {
    MembersQuery("web"): ("a member",),
    NamesQuery(): (NAME,),
    EntriesQuery("web"): (ServicePage(indexes={}, entries=ENTRIES),),
    ConsulNamesQuery(): (NAME,),
    HostsQuery(): (place("a"), place("b")),
    HostQuery("b"): (HOST,),
    AddressQuery("private"): ENTRIES,
    ServiceQuery("web", "", ("any",)): ENTRIES,
    ServicesQuery(): (NAME,),
    NodeQuery("b", ""): (HOST,),
    DatacenterQuery(): (Datacenter("dc1"),),
    KeyQuery("app/a", waits=False): (Pair(key="app/a", value=b"private"),),
    KeysQuery("app", is_deep=True): (Pair(key="app/a", value=b"private"), Pair(key="app/b", value=b"")),
}


def shown(permissions, kind):
    query = next(each for each in ANSWERS if isinstance(each, kind))
    return visible(permissions, query, ANSWERS[query])


def test_every_kind_of_query_is_closed_to_no_rules_and_the_same_object_to_all_of_them():
    assert set(map(type, ANSWERS)) == set(PublicQuery.__args__)
    reader = may("".join(rule(f"{kind}_prefix", "") for kind in ("service", "node", "key")), "blue")
    for query, answer in ANSWERS.items():
        assert visible(EVERYTHING, query, answer) is visible(reader, query, answer) is answer
        for hidden in (visible(may(), query, answer), visible_to_agent("a", query, answer)):
            told = msgspec.json.encode(hidden)
            assert not any(word in told for word in (b"private", b"member", b"web")), query


def test_an_entry_needs_both_its_service_and_its_node():
    assert shown(may(rule("service", "web")), ServiceQuery) == ()
    assert shown(may(rule("node_prefix", "")), AddressQuery) == ()
    assert shown(may(rule("service", "web") + rule("node", "b")), ServiceQuery) == (THEIRS, AGENTS)
    assert shown(may(rule("node", "b")), HostQuery)[0].entries == ()


def test_a_workload_sees_its_own_namespaces_instances_with_their_nodes_and_no_others():
    blue, red = may(namespace="blue"), may(namespace="red")
    assert shown(blue, ServiceQuery) == shown(blue, EntriesQuery)[0].entries == (OURS,)
    assert [each.tags for each in shown(blue, ServicesQuery)] == [("x",)]
    assert shown(may(namespace="green"), ConsulNamesQuery) == ()
    assert shown(blue, HostQuery) == ()
    assert shown(red, NodeQuery) == (HostPage(place=place("b"), checks=(), entries=(THEIRS,)),)


def test_a_nomad_rule_opens_nothing_on_consuls_face():
    assert shown(may('namespace "blue" { policy = "write" }\nnode { policy = "read" }'), ServiceQuery) == ()


def test_pages_that_hide_different_entries_are_marked_differently():
    marks = [shown(may(namespace=each), EntriesQuery)[0].filtered_for for each in ("blue", "red", "blue")]
    assert "" != marks[0] == marks[2] != marks[1]


@pytest.mark.parametrize(
    ("query", "needed"),
    [
        (KeyQuery("app/a", waits=True), 'key:read on "app/a"'),
        (KeysQuery("app", is_deep=False), 'key:read under "app"'),
        (NodeQuery("b", ""), 'node:read on "b"'),
        (HostsQuery(), "node:read"),
    ],
)
def test_what_is_wholly_denied_is_withheld_whether_or_not_it_exists(query, needed):
    workload = may(rule("key_prefix", "other/"), "blue")
    whole = next(answer for each, answer in ANSWERS.items() if type(each) is type(query))
    for answer in (whole, ()):
        assert visible(workload, query, answer) == (Withheld(f"Permission denied: this needs {needed}"),)


def test_a_tree_of_keys_is_filtered():
    reader = may(rule("key", "app/b"))
    assert [each.key for each in shown(reader, KeysQuery)] == ["app/b"]
    assert visible(reader, KeysQuery("app", is_deep=True), (TooLarge(),)) == (TooLarge(),)


def test_an_agent_has_its_own_page_and_of_another_only_what_an_alias_follows():
    assert visible_to_agent("B", HostQuery("b"), (HOST,)) == (HOST,)
    assert visible_to_agent("a", HostQuery("b"), (HOST,))[0].entries == ()
    (page,) = told = visible_to_agent("a", HostQuery("b", "theirs"), (HOST,))
    assert [(each.offer.id, each.health) for each in page.entries] == [("theirs", "warning")]
    assert b"private" not in msgspec.json.encode(told)


@pytest.mark.parametrize(
    ("denied", "name"), [("db", "DB-1"), ("DB", "db-1"), ("\u0391\u03a3", "\u0391\u03a3\u0391")]
)
@pytest.mark.parametrize("kind", ["service", "node", "agent", "session"])
def test_no_case_of_letters_gets_past_a_deny(kind, denied, name):
    consul = may(rule(f"{kind}_prefix", "", "write") + rule(f"{kind}_prefix", denied, "deny")).consul
    assert (consul.allows(kind, name, "read"), consul.allows(kind, "web", "write")) == (False, True)


def test_keys_that_differ_in_case_are_different_keys():
    assert not may(rule("key", "app")).consul.allows("key", "APP", "read")


def test_mesh_and_peering_follow_the_operator_rule_unless_they_have_their_own():
    consul = may('operator = "write"\npeering = "read"').consul
    assert (consul.cluster("mesh", "write"), consul.cluster("peering", "write")) == (True, False)
