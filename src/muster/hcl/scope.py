"""What an expression can see, and how much work it may still do."""

from collections.abc import Callable, Mapping
from typing import Protocol

from muster.hcl.errors import TooMuchError
from muster.hcl.limits import CHARACTERS_PER_STEP, MAX_EVALUATION_STEPS, MAX_NESTING
from muster.hcl.numbers import is_number
from muster.hcl.syntax import Reference
from muster.hcl.values import Value, check_string_length


class Files(Protocol):
    """The disk, for the file functions. Paths are relative to the folder of the file being evaluated."""

    def read(self, path: str) -> bytes:
        """Raises OSError."""

    def exists(self, path: str) -> bool: ...

    def glob(self, folder: str, pattern: str) -> list[str]:
        """Regular files, relative to `folder`. The pattern may hold *, **, ?, [a-z] and {a,b}."""

    def absolute(self, path: str) -> str:
        """Also expands a leading ~."""


class Context:
    """Shared by every expression of one file.

    Functions that need `files` or `random_bytes` are refused without them. `undefined` gives a value to a
    reference whose first name is not a variable; without it such a reference is an error.
    """

    def __init__(
        self,
        *,
        files: Files | None = None,
        random_bytes: Callable[[int], bytes] | None = None,
        undefined: Callable[[Reference], Value] | None = None,
    ) -> None:
        self.files = files
        self.random_bytes = random_bytes
        self.undefined = undefined
        self.steps_left = MAX_EVALUATION_STEPS

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooMuchError(f"evaluating this file takes more than {MAX_EVALUATION_STEPS} steps")

    def weigh(self, value: Value, depth: int = 0) -> Value:
        """Charges for the value's full size. Values share parts, so a cheap one can still be huge."""
        if isinstance(value, str):
            check_string_length(len(value))
            self.spend(len(value) // CHARACTERS_PER_STEP)
        elif isinstance(value, list | dict):
            if depth >= MAX_NESTING:
                raise TooMuchError(f"this value is nested more than {MAX_NESTING} levels deep")
            self.spend(len(value))
            if isinstance(value, dict):
                self.spend(sum(map(len, value)) // CHARACTERS_PER_STEP)
            for element in value.values() if isinstance(value, dict) else value:
                self.weigh(element, depth + 1)
        elif isinstance(value, int):
            self.spend(value.bit_length() // 64)
        elif is_number(value):
            self.spend(10 + (value.numerator.bit_length() + value.denominator.bit_length()) // 16)
        return value


class Scope:
    __slots__ = ("context", "variables")

    def __init__(self, context: Context, variables: Mapping[str, Value]) -> None:
        self.context, self.variables = context, variables

    def extended(self, variables: Mapping[str, Value]) -> "Scope":
        return Scope(self.context, {**self.variables, **variables})
