"""The agent's end of a command that a user talks to.

The agent makes the pipes or the terminal and hands the far ends to the supervisor, so no byte passes through
that. Each command has a connection of its own, and the supervisor kills it when that closes.
"""

import asyncio
import fcntl
import os
import socket
import struct
import termios
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Literal

from muster.drivers.driver import DriverError
from muster.drivers.supervisor.exits import exit_of
from muster.drivers.supervisor.launcher import connect
from muster.drivers.supervisor.names import NodeNames
from muster.drivers.supervisor.protocol import Message, Program, decode, describe, encode
from muster.model.console import Output, TerminalSize
from muster.model.process import Exit

CHUNK_BYTES = 64 * 1024

_END_OF_FILE_KEY = b"\x04"
_SUPERVISOR_GONE = "the supervisor has ended, and the command with it"


class SupervisedConsole:
    """Has the calls of `Console`."""

    def __init__(self, peer: socket.socket, is_terminal: bool) -> None:
        self._loop = asyncio.get_running_loop()
        self._peer = peer
        self._is_terminal = is_terminal
        self._input: int | None = None
        self._outputs: dict[Literal["stdout", "stderr"], int] = {}
        self._answer = b""
        self._has_ended = False

    def open_ends(self, size: TerminalSize | None, far_ends: ExitStack) -> list[int]:
        """Returns the command's standard input, output and error, which `far_ends` closes."""
        far = []
        if size:
            self._input, terminal = os.openpty()
            far_ends.callback(os.close, terminal)
            self._outputs["stdout"] = os.dup(self._input)
            self.resize(size)
            far = [terminal] * 3
        else:
            reader, self._input = os.pipe()
            far_ends.callback(os.close, reader)
            far.append(reader)
            for stream in ("stdout", "stderr"):
                self._outputs[stream], writer = os.pipe()
                far_ends.callback(os.close, writer)
                far.append(writer)
        for descriptor in (self._input, *self._outputs.values()):
            os.set_blocking(descriptor, False)
        return far

    async def write(self, data: bytes) -> None:
        while data and self._input is not None:
            try:
                data = data[os.write(self._input, data) :]
            except BlockingIOError:
                await _ready([self._input], self._loop.add_writer, self._loop.remove_writer)
            except OSError:  # Nothing reads it any more.
                return

    async def close_input(self) -> None:
        if self._is_terminal:
            await self.write(_END_OF_FILE_KEY)
        elif self._input is not None:
            os.close(self._input)
            self._input = None

    def resize(self, size: TerminalSize) -> None:
        if self._is_terminal and self._input is not None:
            fcntl.ioctl(self._input, termios.TIOCSWINSZ, struct.pack("4H", size.height, size.width, 0, 0))

    async def read(self) -> Output | Exit:
        while True:
            self._listen()  # First: once the tree is gone, what a stream does not hold now never comes.
            if output := self._read_ready():
                return output
            if self._has_ended:
                return self._exit()
            descriptors = [self._peer.fileno(), *self._outputs.values()]
            await _ready(descriptors, self._loop.add_reader, self._loop.remove_reader)

    def close(self) -> None:
        for descriptor in (self._input, *self._outputs.values()):
            if descriptor is not None:
                self._loop.remove_reader(descriptor)
                self._loop.remove_writer(descriptor)
                os.close(descriptor)
        self._input, self._outputs = None, {}

    def _listen(self) -> None:
        with suppress(BlockingIOError):
            while not self._has_ended:
                data = b""
                with suppress(ConnectionError):
                    data = self._peer.recv(CHUNK_BYTES)
                self._answer += data
                self._has_ended = not data or data.endswith(b"\n")

    def _read_ready(self) -> Output | None:
        for stream, descriptor in self._outputs.items():
            try:
                data = os.read(descriptor, CHUNK_BYTES)
            except BlockingIOError:
                if not self._has_ended:
                    continue
                data = b""
            except OSError:  # How a terminal says that nobody has it open.
                data = b""
            del self._outputs[stream]
            if data:
                self._outputs[stream] = descriptor  # Now the last, so that a flood cannot starve the other.
            else:
                os.close(descriptor)
            return Output(stream, data)
        return None

    def _exit(self) -> Exit:
        answer: Message = decode(self._answer) if self._answer.endswith(b"\n") else {}
        if "wait_status" not in answer:
            raise DriverError(answer.get("error", _SUPERVISOR_GONE))
        return exit_of(answer["wait_status"])


@asynccontextmanager
async def open_console(
    node: NodeNames, version: int, process_id: str, program: Program, size: TerminalSize | None
) -> AsyncIterator[SupervisedConsole]:
    request = {"call": "console", "id": process_id, "program": program, "terminal": size is not None}
    line = encode({"version": version, **request})
    with ExitStack() as cleanup:
        try:
            peer = cleanup.enter_context(connect(node))
            console = SupervisedConsole(peer, size is not None)
            cleanup.callback(console.close)
            with ExitStack() as far_ends:
                socket.send_fds(peer, [line[:1]], console.open_ends(size, far_ends))
            await asyncio.get_running_loop().sock_sendall(peer, line[1:])
        except OSError as error:
            raise DriverError(f"cannot hand the command to the supervisor: {describe(error)}") from None
        yield console


async def _ready(
    descriptors: list[int], watch: Callable[[int, Callable[[], None]], None], unwatch: Callable[[int], object]
) -> None:
    event = asyncio.Event()
    try:
        for descriptor in descriptors:
            watch(descriptor, event.set)
        await event.wait()
    finally:
        for descriptor in descriptors:
            unwatch(descriptor)
