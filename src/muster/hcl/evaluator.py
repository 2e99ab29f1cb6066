"""Gives an expression its value."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from muster.hcl import syntax
from muster.hcl.errors import BadValueError, HclError, LimitError, quote
from muster.hcl.functions.library import FUNCTION_NAMES, call_function
from muster.hcl.operators import apply_operator
from muster.hcl.scope import Context, Scope
from muster.hcl.strings import composed
from muster.hcl.types import convert, parse_type, unify
from muster.hcl.values import (
    ListValue,
    SetValue,
    Value,
    check_string_length,
    describe,
    entries,
    to_bool,
    to_integer,
    to_list,
    to_number,
    to_plain,
    to_string,
)

_Result = TypeVar("_Result")
_FAILED = object()
_STEPS_PER_FAILURE = 20


def evaluate(expression: syntax.Expression, scope: Scope) -> Value:
    """Raises HclError."""
    try:
        scope.context.spend(1)
        return _EVALUATORS[type(expression)](expression, scope)
    except BadValueError as error:
        raise expression.locate(error) from None


def evaluate_as(
    conversion: Callable[[Value], _Result], expression: syntax.Expression, scope: Scope, prefix: str = ""
) -> _Result:
    """Evaluates and converts, with any error at the expression's position."""
    value = evaluate(expression, scope)
    try:
        return conversion(scope.context.weigh(value))
    except BadValueError as error:
        raise expression.locate(error, prefix) from None


def constant(expression: syntax.Expression) -> Any:
    """The value of an expression with no variables, as None, bool, int, float, str, list or dict."""
    return evaluate_as(to_plain, expression, Scope(Context(), {}))


def _attempt(expression: syntax.Expression, scope: Scope) -> Value:
    try:
        return evaluate(expression, scope)
    except LimitError:
        raise
    except HclError:
        scope.context.spend(_STEPS_PER_FAILURE)
        return _FAILED


def _reference(reference: syntax.Reference, scope: Scope) -> Value:
    if reference.name in scope.variables:
        return _follow(scope.variables[reference.name], reference.steps, scope, reference.name)
    if scope.context.undefined is not None:
        return scope.context.undefined(reference)
    problem = f"there is no variable {quote(reference.name)} here (text goes in double quotes)"
    raise reference.error(problem, reference.name, scope.variables)


def _follow(value: Value, steps: list[syntax.Step], scope: Scope, owner: str = "") -> Value:
    index = 0
    while index < len(steps):
        step = steps[index]
        index += 1
        if step.key is not None:
            key = scope.context.weigh(evaluate(step.key, scope))
            value = _member(value, step, key, owner if index == 1 else "")
            continue
        # `[*]` applies all later steps to each element, and `.*` only those written with a dot.
        end = index
        while end < len(steps) and (step.kind == "[*]" or steps[end].kind == "."):
            end += 1
        if value is None:
            value = []
        elements = value if isinstance(value, list) else [value]
        scope.context.spend(len(elements) * (1 + end - index))
        build = ListValue if isinstance(value, ListValue | SetValue) else list
        value = build([_follow(element, steps[index:end], scope) for element in elements])
        index = end
    return value


def _member(value: Value, step: syntax.Step, key: Value, owner: str) -> Value:
    if isinstance(value, dict):
        name = to_string(key)
        if name not in value:
            raise step.error(f"{quote(owner) if owner else 'this map'} has no {quote(name)}", name, value)
        return value[name]
    if not isinstance(value, list) or isinstance(value, SetValue):
        raise step.error(f"{describe(value)} has no element {describe(key)}")
    index = to_integer(key)
    if not 0 <= index < len(value):
        raise step.error(f"there is no element {describe(index)} in a list of {len(value)}")
    return value[index]


def _call(call: syntax.Call, scope: Scope) -> Value:
    # These three take expressions, not values.
    match call.name, call.arguments:
        case "try", [*candidates, last] if not call.expands_last:
            for candidate in candidates:
                if (value := _attempt(candidate, scope)) is not _FAILED:
                    return value
            return evaluate(last, scope)
        case "can", [subject]:
            return _attempt(subject, scope) is not _FAILED
        case "convert", [subject, constraint]:
            return evaluate_as(lambda value: convert(value, parse_type(constraint)), subject, scope)
        case (("try" | "can" | "convert"), _):
            raise call.error(f"{call.name}() has the wrong number of arguments")
    if call.name not in FUNCTION_NAMES:
        known = (*FUNCTION_NAMES, "try", "can", "convert")
        raise call.error(f"there is no function {quote(call.name)}", call.name, known)
    arguments = [evaluate(argument, scope) for argument in call.arguments]
    try:
        if call.expands_last:
            arguments += to_list(arguments.pop())
        return call_function(call.name, arguments, scope.context)
    except BadValueError as error:
        raise call.locate(error, f"{call.name}(): ") from None


def _unary(unary: syntax.Unary, scope: Scope) -> Value:
    if unary.operator == "!":
        return not evaluate_as(to_bool, unary.operand, scope)
    return -evaluate_as(to_number, unary.operand, scope)


def _operations(operations: syntax.Operations, scope: Scope) -> Value:
    weigh = scope.context.weigh
    value = evaluate(operations.first, scope)
    for symbol, operand in operations.rest:
        value = apply_operator(symbol, weigh(value), weigh(evaluate(operand, scope)))
    return value


def _conditional(conditional: syntax.Conditional, scope: Scope) -> Value:
    chosen, other = conditional.if_true, conditional.if_false
    if not evaluate_as(to_bool, conditional.condition, scope):
        chosen, other = other, chosen
    value = evaluate(chosen, scope)
    # The other branch has a say in the result's type. Nothing changes the type of a string.
    if isinstance(value, str) or (alternative := _attempt(other, scope)) is _FAILED:
        return value
    return unify([scope.context.weigh(value), scope.context.weigh(alternative)])[0]


def _tuple(node: syntax.Tuple, scope: Scope) -> Value:
    return scope.context.weigh([evaluate(item, scope) for item in node.items])


def _object(node: syntax.Object, scope: Scope) -> Value:
    pairs = {evaluate_as(to_string, key, scope): evaluate(value, scope) for key, value in node.items}
    return scope.context.weigh(pairs)


def _iterations(loop: syntax.Loop, scope: Scope) -> Iterator[Scope]:
    variables = dict(scope.variables)
    inner = Scope(scope.context, variables)
    for key, value in evaluate_as(entries, loop.collection, scope):
        if loop.key_name is not None:
            variables[loop.key_name] = key
        variables[loop.value_name] = value
        yield inner


def _for(node: syntax.For, scope: Scope) -> Value:
    elements = []
    members: dict[str, Value] = {}
    for inner in _iterations(node.loop, scope):
        if node.condition is not None and not evaluate_as(to_bool, node.condition, inner):
            continue
        if node.key is None:
            elements.append(evaluate(node.value, inner))
            continue
        key, value = evaluate_as(to_string, node.key, inner), evaluate(node.value, inner)
        if node.groups:
            members.setdefault(key, []).append(value)
        elif key in members:
            raise node.key.error(f'two items have the key {quote(key)}; "..." after the value groups them')
        else:
            members[key] = value
    return scope.context.weigh(elements if node.key is None else members)


def _join(parts: Iterable[tuple[syntax.Expression, Scope]]) -> str:
    texts = []
    length = 0
    for part, scope in parts:
        texts.append(evaluate_as(to_string, part, scope))
        length += len(texts[-1])
        check_string_length(length)
    return composed("".join(texts))


_EVALUATORS: dict[type, Callable[[Any, Scope], Value]] = {
    syntax.Literal: lambda node, scope: node.value,
    syntax.Parenthesized: lambda node, scope: evaluate(node.inner, scope),
    syntax.Reference: _reference,
    syntax.Traversal: lambda node, scope: _follow(evaluate(node.subject, scope), node.steps, scope),
    syntax.Call: _call,
    syntax.Unary: _unary,
    syntax.Operations: _operations,
    syntax.Conditional: _conditional,
    syntax.Tuple: _tuple,
    syntax.Object: _object,
    syntax.For: _for,
    syntax.Template: lambda node, scope: _join((part, scope) for part in node.parts),
    syntax.Repeated: lambda node, scope: _join((node.body, inner) for inner in _iterations(node.loop, scope)),
}
