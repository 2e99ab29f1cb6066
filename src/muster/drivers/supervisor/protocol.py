"""What the agent and the supervisor agree on. Each message is one line of JSON."""

import json
from typing import Any, TypedDict

PROTOCOL_VERSION = 1
SOCKET_NAME = "socket"
MAX_REQUEST_BYTES = 8 * 1024 * 1024
MAX_COMMAND_OUTPUT_BYTES = 4096

Message = dict[str, Any]


class RefusedError(Exception):
    """The supervisor cannot do what was asked. The message names the cause."""


class Program(TypedDict):
    """What to run. The driver has made every choice, so the supervisor knows no driver."""

    arguments: list[str]  # The first is the executable's absolute path.
    environment: dict[str, str]
    folder: str
    oom_score_adjustment: int
    cores: list[int]  # The only ones that it may run on, if any are named.


class LogSettings(TypedDict):
    prefix: str
    max_files: int
    max_file_bytes: int


def encode(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


def decode(line: bytes | bytearray) -> Message:
    """Raises ValueError for anything but a JSON object."""
    try:
        message = json.loads(line.decode())
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if not isinstance(message, dict):
        raise ValueError("the JSON is not an object")
    return message


def describe(error: BaseException) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)


def version_conflict(agent: object, supervisor: object) -> str:
    return (
        f"the supervisor speaks protocol version {supervisor} and the agent version {agent}; "
        "end the supervisor (its tasks go on) and start the agent again"
    )
