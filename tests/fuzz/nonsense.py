"""Values that have the right type and make no sense. They follow the protocol's types as those change."""

from functools import cache

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from muster.rpc.messages import Message
from tests.fuzz.values import INTEGERS, ODD_TEXTS

type_info = cache(inspect.type_info)
MESSAGE_TYPES = [each.cls for each in type_info(Message).types]
NUMBERS = [*INTEGERS, 2**64 - 1]
TEXTS = [*ODD_TEXTS, "a:b", "a:" + "9" * 30, "[::1]:80", "${a}", "x" * 300]


def as_received(message):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(message), type=type(message))


class Nonsense:
    """`names` are ones that the receiver knows, to be used in the wrong place."""

    def __init__(self, random, names=("a",)):
        self.random, self.names = random, list(names)

    def message(self, kinds=MESSAGE_TYPES):
        return as_received(self.invent(type_info(self.random.choice(kinds))))

    def spoilt(self, message):
        """With up to three parts replaced."""
        for _ in range(self.random.randrange(4)):
            kind, put = self.random.choice(list(_parts(message, type_info(type(message)), lambda new: new)))
            message = put(self.invent(kind))
        return as_received(message)

    def invent(self, kind):
        choice, few = self.random.choice, range(self.random.randrange(3))
        match kind:
            case inspect.StructType():
                given = [each for each in kind.fields if each.required or self.random.random() < 0.4]
                return kind.cls(**{each.name: self.invent(each.type) for each in given})
            case inspect.UnionType():
                return self.invent(choice(kind.types))
            case inspect.CollectionType():
                items = [self.invent(kind.item_type) for _ in few]
                return items if isinstance(kind, inspect.ListType) else tuple(items)
            case inspect.TupleType():
                return tuple(map(self.invent, kind.item_types))
            case inspect.DictType():
                return {self.invent(kind.key_type): self.invent(kind.value_type) for _ in few}
            case inspect.LiteralType():
                return choice(kind.values)
            case inspect.StrType():
                return choice(choice([TEXTS, self.names]))
            case inspect.AnyType():
                return choice([choice(TEXTS), choice(NUMBERS), None, [[]], {"a": {}}, *_NOT_JSON])
            case inspect.IntType() if kind.ge is not None and kind.le is not None:
                return choice([kind.ge, kind.le])
        return choice(_SCALARS[type(kind)])


_NOT_JSON = [{None: 1}, b"\xff", msgspec.msgpack.Ext(1, b"a")]
_SCALARS = {
    inspect.IntType: NUMBERS,
    inspect.FloatType: [0.0, -1.5, 1e308, float("inf")],
    inspect.BoolType: [False, True],
    inspect.BytesType: [b"", b"a", b"\xff"],
    inspect.RawType: [msgspec.Raw(b"\xc0")],
    inspect.NoneType: [None],
}


def _parts(value, kind, put):
    """The type of each part of a value, with a function that gives the whole with another in its place."""
    yield kind, put
    if isinstance(value, msgspec.Struct):
        for field in type_info(type(value)).fields:
            yield from _parts(
                getattr(value, field.name),
                field.type,
                lambda new, name=field.name: put(replace(value, **{name: new})),
            )
    elif isinstance(kind, inspect.DictType):
        for key, item in value.items():
            yield from _parts(item, kind.value_type, lambda new, key=key: put(value | {key: new}))
    elif isinstance(kind, inspect.CollectionType | inspect.TupleType):
        for at, item in enumerate(value):
            yield from _parts(
                item,
                kind.item_types[at] if isinstance(kind, inspect.TupleType) else kind.item_type,
                lambda new, at=at: put(type(value)([*value[:at], new, *value[at + 1 :]])),
            )
