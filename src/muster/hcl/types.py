"""Type constraints, such as `list(object({ port = number }))`, and conversion to them."""

from collections.abc import Iterable

from muster.hcl.errors import BadValueError, quote
from muster.hcl.syntax import Call, Expression, Literal, Object, Reference, Tuple
from muster.hcl.values import (
    ListValue,
    MapValue,
    Value,
    kind_of,
    make_set,
    to_bool,
    to_list,
    to_map,
    to_number,
    to_string,
)

_PRIMITIVES = {"string": to_string, "number": to_number, "bool": to_bool}
_COLLECTIONS = ("list", "set", "map")
_TYPE_NAMES = (*_PRIMITIVES, "any", *_COLLECTIONS, "tuple", "object")


class Type:
    """`members` holds a collection's one element type, or a tuple's or an object's types, by key."""

    __slots__ = ("kind", "members")

    def __init__(self, kind: str, members: "dict[str | int, Type] | None" = None) -> None:
        self.kind, self.members = kind, members or {}


ANY = Type("any")


def parse_type(expression: Expression) -> Type:
    match expression:
        case Reference(name=name, steps=[]) if name in _PRIMITIVES or name == "any":
            return Type(name)
        case Call(name=name, arguments=[element]) if name in _COLLECTIONS:
            return Type(name, {0: parse_type(element)})
        case Call(name="tuple", arguments=[Tuple(items=elements)]):
            return Type("tuple", dict(enumerate(map(parse_type, elements))))
        case Call(name="object", arguments=[Object(items=fields)]):
            return Type("object", {_field_name(key): parse_type(field) for key, field in fields})
        case Literal(value=str()):
            raise expression.error("a type takes no quotes: write type = string")
        case Reference(name=name) | Call(name=name) if name not in _TYPE_NAMES:
            raise expression.error(f"{quote(name)} is not a type", name, _TYPE_NAMES)
    raise expression.error("expected a type, such as string, list(string) or object({ port = number })")


def _field_name(key: Expression) -> str:
    if not isinstance(key, Literal) or not isinstance(key.value, str):
        raise key.error("expected the name of an attribute")
    return key.value


def type_of(value: Value) -> Type:
    """The type of a value as it is written: a tuple has a fixed length, and an object fixed attributes."""
    if isinstance(value, dict):
        return Type("object", {name: type_of(member) for name, member in value.items()})
    if isinstance(value, list):
        return Type("tuple", dict(enumerate(map(type_of, value))))
    return ANY if value is None else Type(kind_of(value))


def convert(value: Value, target: Type) -> Value:
    kind, members = target.kind, target.members
    if value is None or kind == "any":
        return value
    if kind in _PRIMITIVES:
        return _PRIMITIVES[kind](value)
    if kind == "object":
        if missing := [str(name) for name in members if name not in to_map(value)]:
            raise BadValueError(f"the attribute {quote(missing[0])} is required")
        fields = to_map(value)
        return {name: _convert_member(name, fields[str(name)], member) for name, member in members.items()}
    if kind == "tuple":
        if len(to_list(value)) != len(members):
            raise BadValueError(f"a list of {len(members)} elements is required, not of {len(value)}")
        return [_convert_member(index, value[index], member) for index, member in members.items()]
    pairs = to_map(value).items() if kind == "map" else enumerate(to_list(value))
    elements = [_convert_member(key, element, members[0]) for key, element in pairs]
    if _mentions_any(members[0]):
        elements = unify(elements)
    if kind == "map":
        return MapValue(zip(value, elements, strict=True))
    return make_set(elements) if kind == "set" else ListValue(elements)


def _convert_member(key: str | int, value: Value, target: Type) -> Value:
    try:
        return convert(value, target)
    except BadValueError as error:
        raise BadValueError(f"element {quote(key) if isinstance(key, str) else key}: {error}") from None


def _mentions_any(constraint: Type) -> bool:
    return constraint.kind == "any" or any(map(_mentions_any, constraint.members.values()))


def unify(values: Iterable[Value]) -> list[Value]:
    """Converts the values to one type that suits them all: `1` and `"a"` both become strings."""
    result = list(values)
    places = [place for place, value in enumerate(result) if value is not None]
    present = [result[place] for place in places]
    kinds = set(map(kind_of, present))
    if len(present) < 2 or (len(kinds) == 1 and kinds <= _PRIMITIVES.keys()):
        return result
    if "string" in kinds and kinds <= _PRIMITIVES.keys():
        unified: list[Value] = list(map(to_string, present))
    elif kinds <= {"tuple", "list", "set"}:
        unified = _unify_sequences(present, kinds)
    elif kinds <= {"object", "map"}:
        unified = _unify_mappings(present, kinds)
    else:
        raise BadValueError(f"these values must have one type, but they are {' and '.join(sorted(kinds))}")
    for place, value in zip(places, unified, strict=True):
        result[place] = value
    return result


def _unify_sequences(sequences: list[list[Value]], kinds: set[str]) -> list[Value]:
    if kinds == {"tuple"} and len(set(map(len, sequences))) == 1:
        columns = [unify(column) for column in zip(*sequences, strict=True)]
        return [[column[row] for column in columns] for row in range(len(sequences))]
    elements = iter(unify(element for sequence in sequences for element in sequence))
    build = make_set if "set" in kinds and "list" not in kinds else ListValue
    return [build([next(elements) for _ in sequence]) for sequence in sequences]


def _unify_mappings(mappings: list[dict[str, Value]], kinds: set[str]) -> list[Value]:
    if kinds == {"object"} and all(mapping.keys() == mappings[0].keys() for mapping in mappings):
        columns = {key: unify([mapping[key] for mapping in mappings]) for key in mappings[0]}
        return [{key: column[row] for key, column in columns.items()} for row in range(len(mappings))]
    elements = iter(unify(element for mapping in mappings for element in mapping.values()))
    return [MapValue({key: next(elements) for key in mapping}) for mapping in mappings]
