"""Policies and roles of either program, as items. Muster has one set of names for both."""

from collections.abc import Collection

from muster.acl.rule_text import parse_rules
from muster.control.acl.checks import check_name, check_text
from muster.control.refusal import RefusedError
from muster.hcl.errors import HclError
from muster.importer.contents import Fields, policy_content, role_content
from muster.importer.item import Item, Kind, Name, Origin
from muster.model.access import Rule
from muster.model.acl_policy import ANONYMOUS_POLICY, BUILT_IN_POLICIES, GLOBAL_MANAGEMENT

RENAME_ADVICE = "give Consul's other names with -consul-acl-prefix"
_MAKES_MANAGERS = "lets its holder make a management token, which in Muster governs jobs and nodes too"


def policy_item(origin: Origin, policy: Fields) -> Item:
    item = _item("policy", origin, policy, policy_content(policy))
    try:
        _judge_rules(item, parse_rules(policy["Rules"]))
    except HclError as error:
        item.problems.append(str(error))
    if (binding := item.content["JobACL"]).keys() == {"Namespace"}:
        item.notes.append(f'it applies to every task in the namespace "{binding["Namespace"]}"')
    if policy["Name"] == ANONYMOUS_POLICY and origin == "Nomad":
        item.notes.append("as in Nomad, it applies to every request without a token")
    elif policy["Name"] == ANONYMOUS_POLICY:
        item.problems.append(f"by this name it would apply to every request without a token: {RENAME_ADVICE}")
    return item


def role_item(origin: Origin, role: Fields, policy_names: Collection[str]) -> Item:
    """`policy_names` are those that the source has."""
    named = [each["Name"] for each in role.get("Policies") or ()]
    built_in = BUILT_IN_POLICIES if origin == "Consul" else ()
    kept = [name for name in named if name in policy_names or name in built_in]
    item = _item("role", origin, role, role_content(role | {"Policies": [{"Name": name} for name in kept]}))
    item.needs = tuple(Name("policy", name) for name in kept if name not in built_in)
    item.notes += [
        f'its link to "{name}" is left out: that policy is gone, or is for another datacenter'
        for name in named
        if name not in kept
    ]
    if origin == "Consul" and GLOBAL_MANAGEMENT in kept:
        item.notes.append(f"its link to {GLOBAL_MANAGEMENT} {_MAKES_MANAGERS}")
    item.is_skipped = origin == "Nomad" and not kept
    if role.get("TemplatedPolicies"):
        item.problems.append("Muster has no templated policies")
    return item


def _judge_rules(item: Item, rules: Collection[Rule]) -> None:
    """The source may store rules that it does not know, as Consul does. Muster enforces both kinds."""
    is_consuls = item.origin == "Consul"
    if foreign := {each.kind for each in rules if each.kind.startswith("consul:") != is_consuls}:
        kinds = ", ".join(sorted(each.removeprefix("consul:") for each in foreign))
        item.problems.append(
            f"its rules for {kinds} would be read as {'Nomad' if is_consuls else 'Consul'}'s, and grant "
            f"what they did not in {item.origin}. Remove them there"
        )
    elif any(each.kind == "consul:acl" and "write" in each.grants for each in rules):
        item.notes.append(f'its acl = "write" {_MAKES_MANAGERS}')


def _item(kind: Kind, origin: Origin, record: Fields, content: Fields) -> Item:
    item = Item(name=Name(kind, record["Name"]), origin=origin, index=record["ModifyIndex"], content=content)
    try:
        check_name(record["Name"], kind)
        check_text(content["Description"], "a description")
    except RefusedError as error:
        item.problems.append(str(error))
    if record["Name"] in BUILT_IN_POLICIES and kind == "policy":
        item.problems.append("Muster has a built-in policy of this name")
    return item
