"""Evaluates `locals`, each after the ones that it uses."""

from collections.abc import Iterator

from muster.hcl.errors import quote
from muster.hcl.evaluator import evaluate
from muster.hcl.scope import Scope
from muster.hcl.syntax import Attribute, Body, Literal
from muster.hcl.values import Value
from muster.jobspec.parse.shape import check_labels, check_names


def resolve_locals(root: Body, scope: Scope) -> Scope:
    """`scope`, with `local` added. Of two locals with one name the later counts, as in Nomad."""
    definitions: dict[str, Attribute] = {}
    for block in root.blocks:
        if block.name == "locals":
            check_labels(block, 0)
            check_names(block.body, "the locals block", block.body.attributes, ())
            definitions |= block.body.attributes
    values: dict[str, Value] = {}
    scope = scope.extended({"local": values})
    for start in definitions:
        # A stack of its own, since a chain of locals may be longer than Python's.
        waiting = {start: _uses(definitions[start])}
        while start not in values:
            name = next(reversed(waiting))
            needed = next((use for use in waiting[name] if use in definitions and use not in values), None)
            if needed is None:
                values[name] = evaluate(definitions[name].expression, scope)
                waiting.popitem()
            elif needed in waiting:
                through = "" if needed == name else f", through {quote(needed)}"
                raise definitions[name].error(f"local {quote(name)} depends on itself{through}")
            else:
                waiting[needed] = _uses(definitions[needed])
    return scope


def _uses(definition: Attribute) -> Iterator[str]:
    for reference in definition.references:
        if reference.name == "local" and reference.steps and isinstance(reference.steps[0].key, Literal):
            yield reference.steps[0].key.value
