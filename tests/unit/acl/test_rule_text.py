"""Every spelling of a policy gives the same rules, and a mistake is given its place."""

import json

import pytest

from muster.acl.rule_text import MAX_POLICY_CHARACTERS, parse_rules
from muster.hcl.errors import HclError

MIXED = """\
# Both programs' rules.
operator = "read"
namespace "prod-*" {
  policy = "read"
  variables {
    path "app/*" { capabilities = ["read"] }
  }
}
node { policy = "read" }
node "web-1" { policy = "write" }
key_prefix "näh/" { policy = "list" }
"""
AS_JSON = json.dumps(
    {
        "operator": "read",
        "namespace": {
            "prod-*": {"policy": "read", "variables": {"path": {"app/*": {"capabilities": ["read"]}}}}
        },
        "node": [{"policy": "read"}, {"web-1": [{"policy": "write"}]}],
        "key_prefix": {"näh/": {"policy": "list"}},
    },
    indent=2,
)


def test_one_policy_holds_rules_of_both_programs():
    assert [(rule.kind, rule.name, rule.path) for rule in parse_rules(MIXED)] == [
        ("consul:operator", "", ""),
        ("namespace", "prod-*", ""),
        ("variables", "prod-*", "app/*"),
        ("node", "", ""),
        ("consul:node", "web-1", ""),
        ("consul:key", "näh/", ""),
    ]


@pytest.mark.parametrize("text", [MIXED, AS_JSON], ids=["hcl", "json"])
def test_the_way_a_file_was_saved_changes_nothing(text):
    for saved in (text, "\ufeff" + text, text.replace("\n", "\r\n"), f"\ufeff\r\n\t{text}\n\n"):
        assert parse_rules(saved) == parse_rules(MIXED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('namespac "a" {}', 'rules:1:1: a policy has no "namespac" here. Did you mean "namespace"?'),
        ('\ufeffacl = "all"', "rules:1:7: "),
        ('node {\r\n  policy = "reed"\r\n}', 'rules:2:12: "reed" is not valid in policy'),
        ('{\n  "key": {"a": {"policy": 1}}\n}', "rules:2:27: policy takes text in quotes"),
        ('key "a" {\n  policy = "read"\n', "rules:1:9: "),
        ('acl = "deny"\nacl = "write"', 'rules:2:1: "acl" is set twice'),
        ('key "a" { policy = "deny", policy = "write" }', 'rules:1:28: "policy" is set twice'),
        ('{"acl": "deny", "acl": "write"}', "rules:1:17: "),
        ("#" * (MAX_POLICY_CHARACTERS + 1), "rules:1:1: a policy has at most 60000 characters"),
    ],
    ids=range(9),
)
def test_a_mistake_has_a_line_and_a_column(text, message):
    with pytest.raises(HclError) as caught:
        parse_rules(text)
    assert str(caught.value).startswith(message)
