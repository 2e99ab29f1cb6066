"""What passes between a user and a command that they run beside a task."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Cells = Annotated[int, Meta(ge=0, le=65535)]


class TerminalSize(Struct, frozen=True, kw_only=True, tag=True):
    height: Cells = 24
    width: Cells = 80


class Output(Struct, frozen=True, tag=True):
    stream: Literal["stdout", "stderr"]  # With a terminal, all of it is "stdout".
    data: bytes  # Empty at the stream's end.
