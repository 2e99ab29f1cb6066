"""The syntax tree. Plain classes, since dataclasses would cost every CLI command several milliseconds."""

from collections.abc import Iterable
from typing import Any

from muster.hcl.errors import BadValueError, HclError, LimitError, Source, TooMuchError


class Node:
    __slots__ = ("offset", "source")

    source: Source
    offset: int

    def error(self, problem: str, name: str = "", known: Iterable[str] = ()) -> HclError:
        """An error at this node, which suggests whichever of `known` is close to `name`."""
        return HclError(self.source, self.offset, problem, name, known)

    def locate(self, error: BadValueError, prefix: str = "") -> HclError:
        kind = LimitError if isinstance(error, TooMuchError) else HclError
        return kind(self.source, self.offset, f"{prefix}{error}")

    @property
    def position(self) -> str:
        """`file:line:column`."""
        return self.source.position(self.offset)


class Expression(Node):
    __slots__ = ()


class Literal(Expression):
    __slots__ = ("value",)

    def __init__(self, source: Source, offset: int, value: Any) -> None:
        self.source, self.offset, self.value = source, offset, value


class Step(Node):
    """One of `.name` and `[key]` (kinds "." and "["), or a splat (kinds ".*" and "[*]", with no key)."""

    __slots__ = ("end", "key", "kind")

    def __init__(self, source: Source, offset: int, end: int, kind: str, key: Expression | None) -> None:
        self.source, self.offset, self.end, self.kind, self.key = source, offset, end, kind, key


class Reference(Expression):
    """A variable with the constant steps that follow it: `var.ports["http"]`."""

    __slots__ = ("name", "steps")

    def __init__(self, source: Source, offset: int, name: str, steps: list[Step]) -> None:
        self.source, self.offset, self.name, self.steps = source, offset, name, steps

    @property
    def text(self) -> str:
        return self.source.text[self.offset : self.steps[-1].end] if self.steps else self.name


class Traversal(Expression):
    __slots__ = ("steps", "subject")

    def __init__(self, subject: Expression, steps: list[Step]) -> None:
        self.source, self.offset, self.subject, self.steps = subject.source, subject.offset, subject, steps


class Call(Expression):
    __slots__ = ("arguments", "expands_last", "name")

    def __init__(
        self, source: Source, offset: int, name: str, arguments: list[Expression], expands_last: bool
    ) -> None:
        self.source, self.offset, self.name = source, offset, name
        self.arguments, self.expands_last = arguments, expands_last


class Unary(Expression):
    __slots__ = ("operand", "operator")

    def __init__(self, source: Source, offset: int, operator: str, operand: Expression) -> None:
        self.source, self.offset, self.operator, self.operand = source, offset, operator, operand


class Operations(Expression):
    """Binary operators applied from left to right. Flat, so that a long sum is not a deep tree."""

    __slots__ = ("first", "rest")

    def __init__(self, first: Expression, rest: list[tuple[str, Expression]]) -> None:
        self.source, self.offset, self.first, self.rest = first.source, first.offset, first, rest


class Conditional(Expression):
    __slots__ = ("condition", "if_false", "if_true")

    def __init__(self, condition: Expression, if_true: Expression, if_false: Expression) -> None:
        self.source, self.offset = condition.source, condition.offset
        self.condition, self.if_true, self.if_false = condition, if_true, if_false


class Tuple(Expression):
    __slots__ = ("items",)

    def __init__(self, source: Source, offset: int, items: list[Expression]) -> None:
        self.source, self.offset, self.items = source, offset, items


class Object(Expression):
    __slots__ = ("items",)

    def __init__(self, source: Source, offset: int, items: list[tuple[Expression, Expression]]) -> None:
        self.source, self.offset, self.items = source, offset, items


class Loop:
    """The `for key, value in collection` of an expression or a template."""

    __slots__ = ("collection", "key_name", "value_name")

    def __init__(self, key_name: str | None, value_name: str, collection: Expression) -> None:
        self.key_name, self.value_name, self.collection = key_name, value_name, collection


class For(Expression):
    """Builds an object if it has a `key`, and otherwise a tuple."""

    __slots__ = ("condition", "groups", "key", "loop", "value")

    def __init__(self, source: Source, offset: int, loop: Loop, value: Expression) -> None:
        self.source, self.offset, self.loop, self.value = source, offset, loop, value
        self.key: Expression | None = None
        self.condition: Expression | None = None
        self.groups = False


class Template(Expression):
    """Joins its parts as text."""

    __slots__ = ("parts",)

    def __init__(self, source: Source, offset: int, parts: list[Expression]) -> None:
        self.source, self.offset, self.parts = source, offset, parts


class Repeated(Expression):
    """`%{ for }` in a template."""

    __slots__ = ("body", "loop")

    def __init__(self, source: Source, offset: int, loop: Loop, body: Template) -> None:
        self.source, self.offset, self.loop, self.body = source, offset, loop, body


class Parenthesized(Expression):
    """`(inner)`, or a string that is only `"${inner}"`. Either has the value of `inner`, of any type."""

    __slots__ = ("inner",)

    def __init__(self, source: Source, offset: int, inner: Expression) -> None:
        self.source, self.offset, self.inner = source, offset, inner


class Attribute(Node):
    """`name = expression`. `references` lists every variable that the expression mentions."""

    __slots__ = ("expression", "name", "references")

    def __init__(
        self, source: Source, offset: int, name: str, expression: Expression, references: list[Reference]
    ) -> None:
        self.source, self.offset, self.name = source, offset, name
        self.expression, self.references = expression, references


class Body(Node):
    """A file, or what is between a block's braces. Both collections are in the file's order."""

    __slots__ = ("attributes", "blocks")

    def __init__(self, source: Source, offset: int) -> None:
        self.source, self.offset = source, offset
        self.attributes: dict[str, Attribute] = {}
        self.blocks: list[Block] = []


class Block(Node):
    __slots__ = ("body", "labels", "name")

    def __init__(self, source: Source, offset: int, name: str, labels: list[str], body: Body) -> None:
        self.source, self.offset, self.name, self.labels, self.body = source, offset, name, labels, body
