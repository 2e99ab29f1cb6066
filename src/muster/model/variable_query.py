"""What templates ask of variables, and what they are told."""

from typing import ClassVar, Literal

from msgspec import Struct

MAX_LISTED_VARIABLES = 2000


class VariableQuery(Struct, frozen=True, tag=True):
    """The answer is one OpenVariable, or empty."""

    namespace: str
    path: str

    def __str__(self) -> str:
        return f"nomad.var.block({self.path}@{self.namespace})"


class VariableExistsQuery(Struct, frozen=True, tag=True):
    """The answer is one VariableFacts, or empty."""

    namespace: str
    path: str

    def __str__(self) -> str:
        return f"nomad.var.get({self.path}@{self.namespace})"


class VariableListQuery(Struct, frozen=True, tag=True):
    """The answer has the VariableFacts of those that the reader may list."""

    namespace: str
    prefix: str

    def __str__(self) -> str:
        return f"nomad.var.list({self.prefix}@{self.namespace})"


Row = tuple[Literal["variable", "key", "service", "node"], str]


class StillAllowedQuery(Struct, frozen=True, tag=True):
    """The answer is empty, or withheld once the reader may not see one of the rows that a list has had.

    It tells a list, of any kind, that a policy has cut short from one whose rows are gone.
    """

    namespace: ClassVar[str] = ""  # No write of a variable changes its answer.

    about: str  # The list's query, as text.
    rows: tuple[Row, ...]
    variables_namespace: str = ""

    def __str__(self) -> str:
        return self.about


class VariableFacts(Struct, frozen=True, kw_only=True, tag=True):
    namespace: str
    path: str
    create_index: int
    modify_index: int
    create_time: int
    modify_time: int


class OpenVariable(Struct, frozen=True, kw_only=True, tag=True):
    facts: VariableFacts
    items: dict[str, str]

    def __repr__(self) -> str:
        return f"OpenVariable({self.facts})"


AnyVariableQuery = VariableQuery | VariableExistsQuery | VariableListQuery | StillAllowedQuery
VariableAnswer = OpenVariable | VariableFacts
