"""What templates ask of variables, and what they are told."""

from msgspec import Struct


class VariableQuery(Struct, frozen=True, tag=True):
    """The answer is one OpenVariable, or empty."""

    namespace: str
    path: str


class OpenVariable(Struct, frozen=True, kw_only=True, tag=True):
    namespace: str
    path: str
    items: dict[str, str]


AnyVariableQuery = VariableQuery
VariableAnswer = OpenVariable
