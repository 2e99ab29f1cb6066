"""Whatever a policy's text is, it gives rules that can be applied, or an error with its place."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st

from muster.acl import consul_rules, nomad_rules
from muster.acl.permissions import Permissions
from muster.acl.rule_text import parse_rules
from muster.hcl.errors import HclError
from muster.model.access import Grant
from tests.fuzz.fuzzing import RANDOMS, damaged, fuzz, soup
from tests.fuzz.hcl_grammar import FRAGMENTS
from tests.fuzz.values import TEXTS, with_an_odd_literal
from tests.unit.acl.test_rule_text import AS_JSON, MIXED

KINDS = (*nomad_rules.KINDS, *consul_rules.KINDS, *consul_rules.SWITCHES)
KEYS = ("policy", "policy", "capabilities", "variables", "path", "intentions", "", "*", "a*[", "a")
LEAVES = ("read", "write", "deny", "list", ["read"], ["deny", "read-job"], [], {}, [[]], None, 1, True)


def check(text):
    try:
        may = Permissions(Grant(rules=parse_rules(text)))
    except HclError as error:
        assert re.match(r"rules:\d+:\d+: ", str(error)) and str(error).isprintable(), text
        return
    assert may.nomad.namespace("a", "read-job") in (True, False)
    assert may.consul.allows("key", "a", "read") in (True, False)
    # Only the word itself lets anybody make tokens.
    assert "acl" in text or "\\" in text or not may.consul.cluster("acl", "read"), text


def tree(random, depth):
    if not depth:
        return random.choice(LEAVES)
    members = {random.choice(KEYS): tree(random, depth - 1) for _ in range(random.choice((1, 1, 2)))}
    return [members] if random.randrange(5) == 0 else members


@fuzz(25)
@given(damaged([MIXED, AS_JSON], soup(FRAGMENTS, 3) | TEXTS))
def test_damaged_policies(text):
    check(text)


@fuzz(10)
@given(st.sampled_from([MIXED, AS_JSON]), RANDOMS)
def test_real_policies_with_an_odd_value(text, random):
    for _ in range(10):
        check(with_an_odd_literal(text, random))


@fuzz(10)
@given(RANDOMS)
def test_known_words_in_any_shape(random):
    for kind in KINDS:
        for depth in range(6):
            check(json.dumps({kind: tree(random, depth)}))
