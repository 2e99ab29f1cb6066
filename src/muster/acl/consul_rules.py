"""Consul's rules, and those that its service and node identities stand for."""

from collections.abc import Iterator

from muster.acl.reading import allow_only, choice, labelled
from muster.hcl.errors import HclError
from muster.hcl.syntax import Attribute, Block, Literal
from muster.model.access import Rule
from muster.model.token import Identities

_RESOURCES = ("service", "node", "agent", "key", "session", "event", "query")
KINDS = (*_RESOURCES, *(f"{each}_prefix" for each in _RESOURCES))
SWITCHES = ("acl", "operator", "keyring", "mesh", "peering")
_LEVELS = ("read", "write", "deny")


def switch_rule(attribute: Attribute) -> Rule:
    if _is_blank(attribute):
        return Rule(kind=f"consul:{attribute.name}", grants=())
    return _rule(attribute.name, "", choice(attribute, _LEVELS))


def rules_in(block: Block) -> Iterator[Rule]:
    resource, is_prefix = block.name.removesuffix("_prefix"), block.name.endswith("_prefix")
    for named in labelled(block):
        allow_only(named.body, ["policy", "intentions"] if resource == "service" else ["policy"])
        if (policy := named.body.attributes.get("policy")) is None:
            raise HclError(named.source, named.offset, "this rule grants nothing: give it a policy")
        levels = (*_LEVELS, "list") if resource == "key" else _LEVELS
        yield _rule(resource, named.name, choice(policy, levels), is_prefix=is_prefix)
        if (intentions := named.body.attributes.get("intentions")) and not _is_blank(intentions):
            yield _rule("intention", named.name, choice(intentions, _LEVELS), is_prefix=is_prefix)


def rules_of(identities: Identities) -> Iterator[Rule]:
    for name in identities.services:
        yield from (_rule("service", each, "write") for each in (name, f"{name}-sidecar-proxy"))
        yield from (_rule(each, "", "read", is_prefix=True) for each in ("service", "node"))
    for name in identities.nodes:
        yield from (_rule("node", name, "write"), _rule("service", "", "read", is_prefix=True))


def _is_blank(attribute: Attribute) -> bool:
    """Tools that write policies give this for what is not set."""
    return isinstance(attribute.expression, Literal) and attribute.expression.value == ""


def _rule(resource: str, name: str, level: str, *, is_prefix: bool = False) -> Rule:
    return Rule(kind=f"consul:{resource}", name=name, is_pattern=is_prefix, grants=(level,))
