"""Reaches the node's supervisor from the agent, and starts one if there is none."""

import asyncio
import os
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from muster.drivers.driver import DriverError
from muster.drivers.supervisor import linux
from muster.drivers.supervisor.names import NodeNames
from muster.drivers.supervisor.protocol import (
    PROTOCOL_VERSION,
    SOCKET_NAME,
    Message,
    decode,
    describe,
    encode,
    spoken_versions,
    version_conflict,
)
from muster.host.file_limit import INHERITED_FILE_LIMIT
from muster.host.own_code import Helper, helper_code, helper_command

REACH_TIMEOUT_SECONDS = 30
MAX_ANSWER_BYTES = 256 * 1024 * 1024

_SUPERVISOR: Helper = "muster.drivers.supervisor.main"


class VersionConflictError(DriverError):
    """No amount of waiting helps."""


class Link(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    greeting: Message

    @property
    def version(self) -> int:
        """Of the protocol, as agreed."""
        return int(self.greeting["version"])


async def reach(node: NodeNames, witnessed: Callable[[], dict[str, int]]) -> Link:
    try:
        async with asyncio.timeout(REACH_TIMEOUT_SECONDS):
            while True:
                try:
                    return await _greet(node, witnessed)
                except (FileNotFoundError, ConnectionError, BlockingIOError, asyncio.IncompleteReadError):
                    await asyncio.to_thread(_launch, node)
    except (TimeoutError, subprocess.TimeoutExpired):
        raise DriverError(
            f"the supervisor in {node.folder} gave no answer in {REACH_TIMEOUT_SECONDS} s"
        ) from None
    except (OSError, ValueError) as error:
        raise DriverError(f"cannot use the supervisor in {node.folder}: {describe(error)}") from None


async def _greet(node: NodeNames, witnessed: Callable[[], dict[str, int]]) -> Link:
    """An older supervisor refuses the newest version, and is then asked in the one before."""
    for version in reversed(spoken_versions(PROTOCOL_VERSION)):
        reader, writer = await asyncio.open_unix_connection(sock=connect(node), limit=MAX_ANSWER_BYTES)
        try:
            writer.write(encode({"version": version, "witnessed": witnessed()}))
            greeting = decode(await reader.readuntil())
        except BaseException:
            writer.close()
            raise
        if greeting.get("version") == version:
            return Link(reader, writer, greeting)
        writer.close()
    conflict = version_conflict(PROTOCOL_VERSION, greeting.get("version"))
    raise VersionConflictError(f"process {greeting.get('pid')} in {node.folder}: {conflict}")


def connect(node: NodeNames) -> socket.socket:
    folder = os.open(node.folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        if os.fstat(folder).st_uid != os.geteuid():
            raise DriverError(f"{node.folder} belongs to another user")
        with socket.socket(socket.AF_UNIX) as peer:
            peer.setblocking(False)
            peer.connect(linux.short_path(folder, SOCKET_NAME))
            return peer.dup()
    finally:
        os.close(folder)


def _launch(node: NodeNames) -> None:
    """Returns once the new supervisor listens, has left the field to another, or was killed."""
    folder = Path(node.folder)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)  # Whoever reaches the socket can run commands.
    result = subprocess.run(
        [*helper_command(_SUPERVISOR, "-I", "-S", "-X", "utf8"), node.folder, str(INHERITED_FILE_LIMIT)],
        input=helper_code(_SUPERVISOR),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/",
        # Other nodes' labels stay: if this agent is a task, its supervisor is part of that task.
        env={name: value for name, value in os.environ.items() if name != node.label_variable},
        start_new_session=True,
        timeout=REACH_TIMEOUT_SECONDS,
        check=False,
    )
    complaint = result.stdout.decode(errors="replace").strip().rpartition("\n")[2]
    if complaint and not _is_listening(node):  # The dynamic loader, for one, may warn and go on.
        raise DriverError(f"cannot start the supervisor in {node.folder}: {complaint}")


def _is_listening(node: NodeNames) -> bool:
    try:
        connect(node).close()
    except OSError:
        return False
    return True
