"""Turns a filter's syntax into a function of a row."""

from collections.abc import Callable, Mapping
from typing import Any

from muster.wire.filter.operators import to_operation
from muster.wire.filter.selection import Scope
from muster.wire.filter.syntax import Comparison, Expression, Junction, Not, Quantifier

_Test = Callable[[Scope], bool]


def to_predicate(expression: Expression, omitted: frozenset[str]) -> Callable[[Mapping[str, Any]], bool]:
    test = _to_test(expression)
    return lambda row: test(Scope(row, omitted))


def _to_test(expression: Expression) -> _Test:
    match expression:
        case Comparison():
            return _comparison(expression)
        case Junction():
            return _junction(expression)
        case Quantifier():
            return _quantifier(expression)
        case Not():
            operand = _to_test(expression.operand)
            return lambda scope: not operand(scope)


def _comparison(comparison: Comparison) -> _Test:
    path, is_negated, operation = comparison.path, comparison.is_negated, to_operation(comparison)

    def test(scope: Scope) -> bool:
        """As in Consul 1.7, `Checks.Status != "passing"` asks whether some check is not passing."""
        return any(operation(value, scope) != is_negated for value, _ in scope.select(path))

    return test


def _junction(junction: Junction) -> _Test:
    operands, combine = [_to_test(each) for each in junction.operands], all if junction.needs_all else any
    return lambda scope: combine(operand(scope) for operand in operands)


def _quantifier(quantifier: Quantifier) -> _Test:
    needs_all, path, names, _ = quantifier
    body = _to_test(quantifier.body)

    def test(scope: Scope) -> bool:
        outer = scope.bound
        try:
            for key, value, is_map in scope.entries(path):
                given = (key, value) if len(names) == 2 else (key if is_map else value,)
                scope.bound = outer | dict(zip(names, given, strict=True))
                if body(scope) != needs_all:
                    return not needs_all
            return needs_all
        finally:
            scope.bound = outer

    return test
