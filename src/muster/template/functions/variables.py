"""Functions that read Nomad's variables."""

import re
from collections.abc import Callable
from functools import partial

from muster.model.query import TooLarge
from muster.model.variable_query import (
    MAX_LISTED_VARIABLES,
    OpenVariable,
    VariableExistsQuery,
    VariableFacts,
    VariableListQuery,
    VariableQuery,
)
from muster.template.context import Context
from muster.template.errors import EvaluationError, excerpt
from muster.template.functions.function import Function, Table
from muster.template.limits import Budget
from muster.template.time_layout import format_time
from muster.template.values import Record, TypedMap, Value

_ARGUMENT = re.compile(
    r"(?P<path>[\w~/-]{0,130})(?:@(?P<namespace>[\w-]{1,128})(?:\.(?P<region>[\w-]+))?)?", re.ASCII
)
_STEPS_FOR_AN_ITEM = 5
_STEPS_FOR_FACTS = 100
_GO_TIME = "2006-01-02 15:04:05.999999999 -0700 MST"
_UNITS = {"Unix": 10**9, "UnixMilli": 10**6, "UnixMicro": 10**3, "UnixNano": 1}


def _locate(context: Context, text: str) -> tuple[str, str]:
    """The namespace, and the path or prefix."""
    if (match := _ARGUMENT.fullmatch(text.strip())) is None:
        raise EvaluationError(f'{excerpt(text)} is not of the form "path" or "path@namespace"')
    if match["region"] not in (None, context.environment.get("NOMAD_REGION")):
        raise EvaluationError(f"{excerpt(text)} names another region")
    return match["namespace"] or context.namespace, match["path"]


def _variable(context: Context, text: str) -> TypedMap | None:
    if not text:
        return None
    namespace, path = _locate(context, text)
    query = VariableQuery(namespace, path.strip("/"))
    for found in context.ask(query):
        if isinstance(found, OpenVariable):
            context.holds_secrets = True
            context.budget.spend(_STEPS_FOR_FACTS + _STEPS_FOR_AN_ITEM * len(found.items))
            return _items(found)
    context.wait_for(query)
    return None


def _exists(context: Context, text: str) -> bool:
    if not text:
        return False
    namespace, path = _locate(context, text)
    return bool(context.ask(VariableExistsQuery(namespace, path.strip("/"))))


def _list(context: Context, text: str = "", *, waits: bool) -> list[Record]:
    namespace, prefix = _locate(context, text)
    query = VariableListQuery(namespace, prefix.lstrip("/"))
    answer = context.ask(query)
    if TooLarge() in answer:
        raise EvaluationError(
            f"{excerpt(text)} has more than the limit of {MAX_LISTED_VARIABLES:,} variables"
        )
    if waits and not answer:
        context.wait_for(query)
    context.budget.spend(_STEPS_FOR_FACTS * len(answer))
    return [_metadata(each) for each in answer if isinstance(each, VariableFacts)]


def _items(variable: OpenVariable) -> TypedMap:
    """As in Nomad, an item is no string, though it prints as one. A method hides an item of its name."""
    pairs, metadata = sorted(variable.items.items()), _metadata(variable.facts)
    items = TypedMap(lambda: _item("", "", {}))
    parent = Record(
        "dependency.NomadVariable", metadata.fields | {"Items": items}, methods={"Metadata": _gives(metadata)}
    )
    shared = {"Metadata": _gives(metadata), "Parent": _gives(parent)}
    items.update((name, _item(name, value, shared)) for name, value in pairs)

    def listing(build: Callable[[], Value]) -> Function:
        def call(budget: Budget) -> Value:
            budget.spend(_STEPS_FOR_AN_ITEM * len(pairs))
            return build()

        return Function("budget", call)

    items.methods = shared | {
        "Keys": listing(lambda: [name for name, _ in pairs]),
        "Values": listing(lambda: [value for _, value in pairs]),
        "ItemsMap": listing(lambda: dict(pairs)),
        "Tuples": listing(
            lambda: [
                Record("struct { K string; V string }", {"K": name, "V": value}, is_pointer=False)
                for name, value in pairs
            ]
        ),
    }
    return items


def _item(name: str, value: str, methods: Table) -> Record:
    fields = {"Key": name, "Value": value}
    return Record(
        "dependency.NomadVarItem", fields, is_pointer=False, text=value, scalar=value, methods=methods
    )


def _metadata(facts: VariableFacts) -> Record:
    fields = {
        "Namespace": facts.namespace,
        "Path": facts.path,
        "CreateIndex": facts.create_index,
        "ModifyIndex": facts.modify_index,
        "CreateTime": _nano_time(facts.create_time),
        "ModifyTime": _nano_time(facts.modify_time),
    }
    return Record("dependency.NomadVarMeta", fields, text=facts.path)


def _nano_time(nanoseconds: int) -> Record:
    text = format_time(nanoseconds, _GO_TIME)
    methods = {"Time": Function("", partial(_time, nanoseconds, text))}
    return Record("dependency.nanoTime", {}, is_pointer=False, text=text, scalar=nanoseconds, methods=methods)


def _time(nanoseconds: int, text: str) -> Record:
    def formatted(budget: Budget, layout: str) -> str:
        budget.spend(len(layout))
        return format_time(nanoseconds, layout)

    methods = {name: _gives(nanoseconds // unit) for name, unit in _UNITS.items()}
    methods |= {
        "UTC": Function("", partial(_time, nanoseconds, text)),
        "Format": Function("budget string", formatted),
    }
    in_json = format_time(nanoseconds, "2006-01-02T15:04:05.999999999Z07:00")
    return Record("time.Time", {}, is_pointer=False, text=text, scalar=in_json, methods=methods)


def _gives(value: Value) -> Function:
    return Function("", lambda: value)


FUNCTIONS: Table = {
    "nomadVar": Function("context string", _variable),
    "nomadVarExists": Function("context string", _exists),
    "nomadVarList": Function("context string?", partial(_list, waits=False)),
    "nomadVarListSafe": Function("context string?", partial(_list, waits=True)),
}
