"""Sprig's lists, dictionaries and defaults. Lists are never changed in place; dictionaries are."""

from muster.template.errors import EvaluationError
from muster.template.functions.builtin import slice_of
from muster.template.functions.collections import merge
from muster.template.functions.function import Function, Table
from muster.template.functions.sprig_numbers import to_integer
from muster.template.limits import Budget
from muster.template.printing import value_text
from muster.template.values import Record, Value, deep_equal, describe, sorted_keys, type_name

_Map = dict[Value, Value]


def _has(budget: Budget, wanted: Value, items: Value) -> bool:
    if not isinstance(items, list | None):
        raise EvaluationError(f"argument 2 must be a list, not {describe(items)}")
    if isinstance(wanted, str) and items:
        budget.spend(len(items) * (1 + len(wanted) // 1024) // 16)
        return wanted in items
    return any(deep_equal(budget, wanted, item) for item in items or ())


def _unique(budget: Budget, items: list[Value]) -> list[Value]:
    budget.spend(len(items))
    kept: list[Value] = []
    for item in items:
        if not _has(budget, item, kept):
            kept.append(item)
    return kept


def _without(budget: Budget, items: list[Value], *unwanted: Value) -> list[Value]:
    budget.spend(2 * len(items))
    listed = list(unwanted)
    return [item for item in items if not _has(budget, item, listed)]


def _compact(budget: Budget, items: list[Value]) -> list[Value]:
    budget.spend(len(items) // 16)
    return list(filter(None, items))


def _concatenate(budget: Budget, *lists: list[Value]) -> list[Value]:
    budget.spend(sum(map(len, lists)) // 4)
    return [item for items in lists for item in items]


def _chunk(budget: Budget, size: int, items: list[Value]) -> list[Value]:
    if size < 1:
        raise EvaluationError("the size must be at least 1")
    budget.spend(len(items) // 4 + 3 * len(items) // size)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _dictionary(budget: Budget, *pairs: Value) -> _Map:
    budget.spend(2 + 2 * len(pairs))
    result = {}
    for key, value in zip(pairs[::2], (*pairs[1::2], ""), strict=False):
        name = value_text(budget, key)
        budget.spend(len(name) // 32)
        result[name] = value
    return result


def _set(target: _Map, key: str, value: Value) -> _Map:
    target[key] = value
    return target


def _unset(target: _Map, key: str) -> _Map:
    target.pop(key, None)
    return target


def _omit(budget: Budget, source: _Map, *keys: str) -> _Map:
    budget.spend(2 * len(source))
    unwanted = set(keys)
    return {key: value for key, value in source.items() if key not in unwanted}


def _dig(*arguments: Value) -> Value:
    *keys, default, level = arguments
    for key in keys:
        if not isinstance(key, str) or not isinstance(level, dict):
            raise EvaluationError("takes string keys, a default and a map, and each key must lead into a map")
        if key not in level:
            return default
        level = level[key]
    return level


def _merger(overrides: bool) -> Function:
    def merge_all(budget: Budget, target: _Map, *sources: _Map) -> _Map:
        for source in sources:
            merge(budget, target, source, overrides)
        return target

    return Function("budget map map...", merge_all)


def _deep_copy(budget: Budget, value: Value, depth: int = 0) -> Value:
    budget.visit(depth, 6 if isinstance(value, list | dict) else 1)
    if isinstance(value, list):
        return [_deep_copy(budget, item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: _deep_copy(budget, item, depth + 1) for key, item in value.items()}
    return value


def _kind_of(value: Value) -> str:
    kinds = ((type(None), "invalid"), (list, "slice"), (dict, "map"), (Record, "ptr"))
    return next((name for kind, name in kinds if isinstance(value, kind)), type_name(value))


_APPEND = Function("list any", lambda items, item: [*items, item])

FUNCTIONS: Table = {
    "sprig_all": Function("any...", lambda *values: all(values)),
    "sprig_any": Function("any...", lambda *values: any(values)),
    "sprig_coalesce": Function("any...", lambda *values: next(filter(None, values), None)),
    "sprig_default": Function("any any...", lambda default, value=None, *_: value or default),
    "sprig_empty": Function("any", lambda value: not value),
    "sprig_ternary": Function("any any bool", lambda yes, no, condition: yes if condition else no),
    "sprig_deepCopy": Function("budget any", _deep_copy),
    "sprig_deepEqual": Function("budget any any", deep_equal),
    "sprig_kindIs": Function("string any", lambda kind, value: _kind_of(value) == kind),
    "sprig_kindOf": Function("any", _kind_of),
    # Lists
    "sprig_append": _APPEND,
    "sprig_chunk": Function("budget integer list", _chunk),
    "sprig_compact": Function("budget list", _compact),
    "sprig_concat": Function("budget list...", _concatenate),
    "sprig_first": Function("list", lambda items: items[0] if items else None),
    "sprig_has": Function("budget any any", _has),
    "sprig_initial": Function("list", lambda items: items[:-1]),
    "sprig_last": Function("list", lambda items: items[-1] if items else None),
    "sprig_list": Function("any...", lambda *items: list(items)),
    "sprig_prepend": Function("list any", lambda items, item: [item, *items]),
    "sprig_push": _APPEND,
    "sprig_rest": Function("list", lambda items: items[1:]),
    "sprig_reverse": Function("list", lambda items: items[::-1]),
    "sprig_slice": Function(
        "list any? any?", lambda items, *bounds: slice_of(items, *map(to_integer, bounds)) if items else None
    ),
    "sprig_uniq": Function("budget list", _unique),
    "sprig_without": Function("budget list any...", _without),
    # Dictionaries. Go gives keys and values in a random order; a sorted one keeps renders stable.
    "sprig_dict": Function("budget any...", _dictionary),
    "sprig_dig": Function("any any any any...", _dig),
    "sprig_get": Function("map string", lambda source, key: source.get(key, "")),
    "sprig_hasKey": Function("map string", lambda source, key: key in source),
    "sprig_keys": Function(
        "budget map...", lambda budget, *maps: [key for one in maps for key in sorted_keys(budget, one)]
    ),
    "sprig_merge": _merger(overrides=False),
    "sprig_mergeOverwrite": _merger(overrides=True),
    "sprig_omit": Function("budget map string...", _omit),
    "sprig_pick": Function(
        "map string...", lambda source, *keys: {key: source[key] for key in keys if key in source}
    ),
    "sprig_pluck": Function("string map...", lambda key, *maps: [one[key] for one in maps if key in one]),
    "sprig_set": Function("map string any", _set),
    "sprig_unset": Function("map string", _unset),
    "sprig_values": Function(
        "budget map", lambda budget, source: [source[key] for key in sorted_keys(budget, source)]
    ),
}
