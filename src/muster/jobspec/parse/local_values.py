"""Evaluates `locals`, each after the ones that it uses."""

from collections.abc import Iterator

from muster.hcl.errors import BadValueError, HclError, LimitError, quote
from muster.hcl.evaluator import evaluate
from muster.hcl.scope import Scope
from muster.hcl.syntax import Attribute, Body, Literal
from muster.hcl.values import Value
from muster.jobspec.parse.shape import check_labels, check_names

_STEPS_PER_VISIT = 5


def resolve_locals(root: Body, scope: Scope) -> Scope:
    """`scope`, with `local` added. Of two locals with one name the later counts, as in Nomad."""
    definitions: dict[str, Attribute] = {}
    for block in root.blocks:
        if block.name == "locals":
            check_labels(block, 0)
            check_names(block.body, "the locals block", block.body.attributes, ())
            definitions |= block.body.attributes
    # What `local[expression]` uses is not known beforehand, so it may succeed on a later pass.
    may_retry = any(map(_uses_all, definitions.values()))
    values: dict[str, Value] = {}
    while len(values) < len(definitions):
        count, first_error = len(values), None
        for name, definition in definitions.items():
            try:
                scope.context.spend(1)
                _resolve(name, definitions, values, scope)
            except BadValueError as error:
                raise definition.locate(error) from None
            except HclError as error:
                if isinstance(error, LimitError) or not may_retry:
                    raise
                first_error = first_error or error
        if first_error is not None and len(values) == count:
            raise first_error
    return scope.extended({"local": values})


def _resolve(start: str, definitions: dict[str, Attribute], values: dict[str, Value], scope: Scope) -> None:
    # A stack of its own, since a chain of locals may be longer than Python's.
    waiting = {start: _uses(definitions[start])}
    while start not in values:
        name = next(reversed(waiting))
        definition = definitions[name]
        scope.context.spend(_STEPS_PER_VISIT)
        needed = next((use for use in waiting[name] if use in definitions and use not in values), None)
        if needed is None:
            scope.context.spend(len(definition.references))
            # A copy, or a local that holds all of `local` would come to hold itself.
            visible = scope.context.weigh(dict(values)) if _uses_all(definition) else values
            values[name] = evaluate(definition.expression, scope.extended({"local": visible}))
            waiting.popitem()
        elif needed in waiting:
            through = "" if needed == name else f", through {quote(needed)}"
            raise definition.error(f"local {quote(name)} depends on itself{through}")
        else:
            waiting[needed] = _uses(definitions[needed])


def _uses_all(definition: Attribute) -> bool:
    return any(reference.name == "local" and not reference.steps for reference in definition.references)


def _uses(definition: Attribute) -> Iterator[str]:
    for reference in definition.references:
        if reference.name == "local" and reference.steps and isinstance(reference.steps[0].key, Literal):
            yield reference.steps[0].key.value
