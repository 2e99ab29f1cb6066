"""consul-template's functions on lists and maps."""

from collections.abc import Callable, Iterable

from muster.template.errors import EvaluationError, excerpt
from muster.template.functions.arithmetic import parse_int
from muster.template.functions.function import Function, Table
from muster.template.functions.strings import split
from muster.template.limits import Budget
from muster.template.values import Value, describe, sorted_keys


def _is_in(budget: Budget, container: Value, wanted: Value) -> bool:
    """Only strings and numbers are ever found, in a list or as part of a string."""
    if isinstance(container, str):
        budget.spend(len(container) // 128)
        return isinstance(wanted, str) and wanted in container
    if not isinstance(container, list) or type(wanted) not in (str, int, float):
        return False
    budget.spend(len(container) * (1 + len(wanted) // 1024 if isinstance(wanted, str) else 1) // 8)
    return any(type(item) is type(wanted) and item == wanted for item in container)


def _contains_some(verdict: Callable[[Iterable[bool]], bool]) -> Function:
    def contains(budget: Budget, wanted: list[Value], container: Value) -> bool:
        budget.spend(2 * len(wanted))
        return verdict(_is_in(budget, container, item) for item in wanted)

    return Function("budget list any", contains)


def integers(budget: Budget, start: int, stop: int, step: int = 1) -> list[int]:
    if step == 0:
        return []
    budget.spend((stop - start) // step)
    return list(range(start, stop, step))


def _loop(budget: Budget, *bounds: Value) -> list[int]:
    numbers = [parse_int(bound) if isinstance(bound, str) else bound for bound in bounds]
    for number in numbers:
        if type(number) is not int:
            raise EvaluationError(f"needs integers, not {describe(number)}")
    return integers(budget, numbers[0] if len(numbers) == 2 else 0, numbers[-1])


def merge(
    budget: Budget, target: dict[Value, Value], source: dict[Value, Value], overrides: bool, depth: int = 0
) -> dict[Value, Value]:
    """Changes `target` in place, as in Go. Without `overrides`, only its absent and empty values are set."""
    budget.visit(depth, 1 + 3 * len(source))
    for key, value in list(source.items()):
        present = target.get(key)
        if isinstance(present, dict) and isinstance(value, dict):
            merge(budget, present, value, overrides, depth + 1)
        elif overrides or (not present and value is not None):
            target[key] = value
    return target


def explode_map(budget: Budget, flat: dict[Value, Value]) -> dict[Value, Value]:
    result: dict[Value, Value] = {}
    for path in sorted_keys(budget, flat):
        *folders, leaf = split(budget, "/", str(path))
        budget.spend(8 * len(folders) + len(str(path)) // 32)
        level = result
        for folder in folders:
            level = level.setdefault(folder, {})
            if not isinstance(level, dict):
                raise EvaluationError(f"{excerpt(folder)} is both a value and a folder of {excerpt(path)}")
        if leaf:
            level[leaf] = flat[path]
    return result


FUNCTIONS: Table = {
    "in": Function("budget any any", _is_in),
    "contains": Function("budget any any", lambda budget, item, container: _is_in(budget, container, item)),
    "containsAll": _contains_some(all),
    "containsAny": _contains_some(any),
    "containsNone": _contains_some(lambda found: not any(found)),
    "containsNotAll": _contains_some(lambda found: not all(found)),
    "explodeMap": Function("budget map", explode_map),
    "loop": Function("budget any any?", _loop),
    "mergeMap": Function("budget map map", lambda budget, one, other: merge(budget, one, other, False)),
    "mergeMapWithOverride": Function(
        "budget map map", lambda budget, one, other: merge(budget, one, other, True)
    ),
}
