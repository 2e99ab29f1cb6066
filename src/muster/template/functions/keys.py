"""Functions that read the key/value store."""

from functools import partial

from muster.model.query import MAX_KEYS_BYTES, KeyQuery, KeysQuery, Pair, TooLarge
from muster.template.context import Context
from muster.template.errors import EvaluationError, excerpt
from muster.template.functions.collections import explode_map
from muster.template.functions.consul import DATACENTER, read_argument, records_with
from muster.template.functions.function import Function, Table
from muster.template.limits import Budget
from muster.template.values import Record, TypedMap, Value, from_bytes, valid_unicode

_STEPS_FOR_A_PAIR = 10


def _path(context: Context, text: str) -> str:
    path = read_argument(context, text, rf"(?P<path>[^@?]+){DATACENTER}", "path@datacenter")["path"]
    if valid_unicode(path) != path:
        raise EvaluationError(f"{excerpt(path)} is not valid Unicode")
    return path.removeprefix("/")


def _value(context: Context, text: str, *, waits: bool = False) -> str | None:
    if not text:
        return None
    query = KeyQuery(_path(context, text), waits)
    for pair in context.ask(query):
        if isinstance(pair, Pair):
            context.budget.spend(len(pair.value) // 256)
            return from_bytes(pair.value)
    if waits:
        context.wait_for(query)
    return None


def _pairs(context: Context, text: str, *, is_deep: bool, waits: bool) -> list[Record]:
    if not text:
        return []
    query = KeysQuery(_path(context, text), is_deep)
    records = []
    for pair in context.ask(query):
        if isinstance(pair, TooLarge):
            raise EvaluationError(f"the keys under {excerpt(text)} exceed {MAX_KEYS_BYTES:,} bytes")
        if isinstance(pair, Pair):
            context.budget.spend(_STEPS_FOR_A_PAIR + len(pair.value) // 256)
            records.append(_pair_record(pair, query.name_of(pair.key)))
    if waits and not records:
        context.wait_for(query)
    return records


def _pair_record(pair: Pair, name: str) -> Record:
    fields = {
        "Path": pair.key,
        "Key": name,
        "Value": from_bytes(pair.value),
        "CreateIndex": pair.create_index,
        "ModifyIndex": pair.modify_index,
        "LockIndex": pair.lock_index,
        "Flags": pair.flags,
        "Session": pair.session,
    }
    return Record("dependency.KeyPair", fields)


def _by_key(budget: Budget, pairs: list[Value]) -> TypedMap:
    """By the first folder, and then by the rest of the key. Keys outside any folder are left out."""
    groups = TypedMap(dict)
    for pair in records_with("Key", "keys", pairs):
        budget.spend(_STEPS_FOR_A_PAIR)
        folder, _, rest = pair.fields["Key"].partition("/")
        if rest:
            groups.setdefault(folder, {})[rest] = Record(pair.type_name, pair.fields | {"Key": rest})
    return groups


def _explode(budget: Budget, pairs: list[Value]) -> dict[Value, Value]:
    flat = {pair.fields["Key"]: pair.fields["Value"] for pair in records_with("Key", "keys", pairs)}
    budget.spend(len(pairs))
    return explode_map(budget, flat)


FUNCTIONS: Table = {
    "byKey": Function("budget list", _by_key),
    "explode": Function("budget list", _explode),
    "key": Function("context string", lambda context, path: _value(context, path, waits=True) or ""),
    "keyExists": Function("context string", lambda context, path: _value(context, path) is not None),
    "keyOrDefault": Function(
        "context string string", lambda context, path, default: _value(context, path) or default
    ),
    "ls": Function("context string", partial(_pairs, is_deep=False, waits=False)),
    "safeLs": Function("context string", partial(_pairs, is_deep=False, waits=True)),
    "safeTree": Function("context string", partial(_pairs, is_deep=True, waits=True)),
    "tree": Function("context string", partial(_pairs, is_deep=True, waits=False)),
}
