"""Reads the text of a policy, which may mix Nomad's rules and Consul's."""

from collections.abc import Iterator
from functools import lru_cache

from muster.acl import consul_rules, nomad_rules
from muster.acl.reading import unknown
from muster.hcl.errors import LimitError, Source
from muster.hcl.legacy import parse_legacy
from muster.hcl.syntax import Body
from muster.model.access import Rule

MAX_POLICY_CHARACTERS = 60_000

_KNOWN = (*nomad_rules.KINDS, *consul_rules.KINDS, *consul_rules.SWITCHES)


@lru_cache(maxsize=4096)
def parse_rules(text: str, name: str = "rules") -> tuple[Rule, ...]:
    """Raises HclError, which has the line and the column. `name` stands for the file's."""
    if len(text) > MAX_POLICY_CHARACTERS:
        raise LimitError(Source("", name), 0, f"a policy has at most {MAX_POLICY_CHARACTERS} characters")
    return tuple(_rules_in(parse_legacy(text.removeprefix("\ufeff"), name, refuses_repeats=True)))


def _rules_in(body: Body) -> Iterator[Rule]:
    for attribute in body.attributes.values():
        if attribute.name not in consul_rules.SWITCHES:
            raise unknown(attribute, _KNOWN)
        yield consul_rules.switch_rule(attribute)
    for block in body.blocks:
        # Both have "node" and "agent". Only Consul's have a name.
        if block.name in nomad_rules.KINDS and not (block.name in consul_rules.KINDS and block.body.blocks):
            yield from nomad_rules.rules_in(block)
        elif block.name in consul_rules.KINDS:
            yield from consul_rules.rules_in(block)
        else:
            raise unknown(block, _KNOWN)
