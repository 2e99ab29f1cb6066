"""A parsed template. An offset is a position in the source, and a slot is a variable's number."""

from __future__ import annotations

from msgspec import Struct

from muster.template.values import Value


class Node(Struct, frozen=True):
    offset: int


class Constant(Node, frozen=True):
    value: Value


class Dot(Node, frozen=True):
    pass


class Variable(Node, frozen=True):
    slot: int


class Call(Node, frozen=True):
    name: str
    arguments: tuple[Expression, ...] = ()


class Access(Node, frozen=True):
    """`receiver.A.B`. The arguments go to the last name, which must then be a method."""

    receiver: Expression
    names: tuple[str, ...]
    arguments: tuple[Expression, ...] = ()


class Pipeline(Node, frozen=True):
    commands: tuple[Expression, ...]
    slots: tuple[int, ...]
    """The variables that it declares or assigns."""


Expression = Constant | Dot | Variable | Call | Access | Pipeline


class Text(Node, frozen=True):
    text: str


class Branch(Struct, frozen=True):
    condition: Pipeline
    body: Body


class Choice(Node, frozen=True):
    """`if` or `with`. A chain of `else if` is flat, so that its length is not nesting."""

    moves_dot: bool
    branches: tuple[Branch, ...]
    otherwise: Body


class Range(Node, frozen=True):
    over: Pipeline
    body: Body
    otherwise: Body


class Jump(Node, frozen=True):
    """`break` or `continue`."""

    leaves_loop: bool


class Include(Node, frozen=True):
    """`template`, or the call that a `block` makes."""

    name: str
    argument: Pipeline | None


Statement = Text | Pipeline | Choice | Range | Jump | Include
Body = tuple[Statement, ...]


class Definition(Struct, frozen=True):
    body: Body
    slot_count: int
    """Slot 0 is `$`."""


class ParsedTemplate(Struct, frozen=True):
    source: str
    main: Definition
    definitions: dict[str, Definition]
