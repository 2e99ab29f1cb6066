"""The JSON messages on the websocket of `alloc exec`."""

from typing import Annotated, Literal

import msgspec
from msgspec import Struct

from muster.model.console import Cells, Output, TerminalSize
from muster.model.process import Exit
from muster.wire.decode import InputError, printable


class _Stdin(Struct):
    data: bytes | None = None
    close: bool | None = None


class _Size(Struct):
    height: Cells = 0
    width: Cells = 0


class _Frame(Struct):
    """A heartbeat has neither, and nor has the handshake that carries a browser's token."""

    stdin: _Stdin | None = None
    tty_size: _Size | None = None


class _Handshake(Struct):
    version: Literal[1]
    auth_token: Annotated[str, msgspec.Meta(pattern="^[ -~]*$", max_length=8192)] = ""


def decode_handshake(message: bytes) -> str:
    """Its token. The error does not quote the message, for that reason."""
    try:
        return msgspec.json.decode(message, type=_Handshake).auth_token
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        raise InputError('the first message must be {"version": 1, "auth_token": "..."}') from None


def decode_command(text: str) -> list[str]:
    try:
        command = msgspec.json.decode(text, type=list[str])
    except msgspec.MsgspecError:
        command = []
    if not command or not command[0] or any("\0" in word for word in command):
        raise InputError('the parameter "command" must be a JSON list of strings, such as ["ls", "-l"]')
    return command


def decode_inputs(message: bytes) -> list[bytes | TerminalSize]:
    """Empty bytes stand for the end of standard input."""
    try:
        frame = msgspec.json.decode(message, type=_Frame)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InputError(f"a message is not valid: {printable(str(error))}") from None
    inputs: list[bytes | TerminalSize] = []
    if size := frame.tty_size:
        inputs.append(TerminalSize(height=size.height, width=size.width))
    if frame.stdin and frame.stdin.data:
        inputs.append(frame.stdin.data)
    if frame.stdin and frame.stdin.close:
        inputs.append(b"")
    return inputs


def encode_output(output: Output) -> bytes:
    return msgspec.json.encode({output.stream: {"data": output.data} if output.data else {"close": True}})


def encode_exit(outcome: Exit) -> bytes:
    return msgspec.json.encode({"exited": True, "result": {"exit_code": outcome.code}})
