"""What templates ask of variables, and what they are told."""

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


class StillListableQuery(Struct, frozen=True, tag=True):
    """The answer is empty, or withheld once the reader may not list one of the paths that a list has had.

    It tells a list that a policy has cut short from one whose variables were deleted.
    """

    of: VariableListQuery
    paths: tuple[str, ...]

    @property
    def namespace(self) -> str:
        return self.of.namespace

    def __str__(self) -> str:
        return str(self.of)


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


AnyVariableQuery = VariableQuery | VariableExistsQuery | VariableListQuery | StillListableQuery
VariableAnswer = OpenVariable | VariableFacts
