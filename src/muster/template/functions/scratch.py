"""`scratch`, a store that lasts for one render. A method that writes prints nothing."""

from muster.template.context import Context
from muster.template.errors import EvaluationError, excerpt
from muster.template.functions.function import Function, Table
from muster.template.values import Value, describe, sorted_keys


def _map_at(context: Context, name: str) -> dict[Value, Value]:
    found = context.scratch.values.get(name, {})
    if not isinstance(found, dict):
        raise EvaluationError(f"{excerpt(name)} holds {describe(found)}, not a map")
    return found


def _map_values(context: Context, name: str) -> list[Value]:
    found = _map_at(context, name)
    return [found[key] for key in sorted_keys(context.budget, found)]


def _setter(overwrites: bool) -> Function:
    def store(context: Context, name: str, value: Value) -> str:
        if overwrites or name not in context.scratch.values:
            context.scratch.values[name] = value
        return ""

    return Function("context string any", store)


def _map_setter(overwrites: bool) -> Function:
    def store(context: Context, name: str, key: str, value: Value) -> str:
        target = context.scratch.values[name] = _map_at(context, name)
        if overwrites or key not in target:
            target[key] = value
        return ""

    return Function("context string string any", store)


SCRATCH_METHODS: Table = {
    "Get": Function("context string", lambda context, name: context.scratch.values.get(name)),
    "Key": Function("context string", lambda context, name: name in context.scratch.values),
    "Set": _setter(overwrites=True),
    "SetX": _setter(overwrites=False),
    "MapSet": _map_setter(overwrites=True),
    "MapSetX": _map_setter(overwrites=False),
    "MapValues": Function("context string", _map_values),
}

FUNCTIONS: Table = {"scratch": Function("context", lambda context: context.scratch)}
