"""What a node expects of every driver."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from muster.model.console import Output, TerminalSize
from muster.model.process import CommandResult, Exit, Launch, Process
from muster.model.usage import TaskReading


class DriverError(Exception):
    """The driver refused or failed. The message names the cause and becomes a task event."""

    def __init__(self, message: str, *, is_recoverable: bool = False) -> None:
        super().__init__(message)
        self.is_recoverable = is_recoverable  # Then the task's restart policy decides, and else it fails.


Progress = Callable[[str], None]
"""Each message becomes a task event, of which only ten are kept."""


class Console(Protocol):
    """A command that a user talks to. One task may read while another makes the other calls."""

    async def write(self, data: bytes) -> None:
        """Waits while the command takes no input. What it can no longer take is dropped."""

    async def close_input(self) -> None: ...

    def resize(self, size: TerminalSize) -> None:
        """Does nothing without a terminal."""

    async def read(self) -> Output | Exit:
        """The exit comes after all output, and the command waits while nobody reads.

        Raises DriverError if it could not be started, or was killed because its task ended.
        """


class Driver(Protocol):
    """Every call may be repeated after a crash of the agent, and then does nothing twice.

    A driver rides out the loss of its own helpers by itself: calls wait, and do not fail for that.
    """

    async def open(self, on_exit: Callable[[Process], None]) -> list[Process]:
        """Return every process that this node started and has not forgotten, running or not.

        That includes running ones whose records were lost with the data folder. From now on `on_exit`
        is called, at least once, for each running process that ends, after its whole tree was killed.
        """

    async def prepare(self, launch: Launch, tell: Progress) -> None:
        """Fetch its image, if it has one. A stop of the task cancels this, and never `start`."""

    async def start(self, launch: Launch) -> Process:
        """Start the process, or return the one that already has this id."""

    async def stop(self, process_id: str, signal: str, timeout_ns: int) -> None:
        """Send the signal ("" for the driver's default), and kill the tree once the time is up.

        Returns at once; `on_exit` tells the end. A repeat sends no second signal and keeps the deadline.
        """

    async def signal(self, process_id: str, signal: str) -> None:
        """Send a signal, named as in "SIGHUP", to the task's first process."""

    async def execute(self, launch: Launch, command: Sequence[str], timeout_ns: int) -> CommandResult:
        """Run a check or a change script beside the task, in its folder and with its environment."""

    def open_console(
        self, launch: Launch, command: Sequence[str], terminal: TerminalSize | None
    ) -> AbstractAsyncContextManager[Console]:
        """Run a user's command beside the running process `launch.process_id`, where that runs.

        It is never run twice. Its whole tree ends with the context, with the task, and with the agent.
        """

    async def measure(self, process_ids: Sequence[str]) -> dict[str, TaskReading]:
        """Of those that are its own and run. It measures nothing unless it is asked."""

    async def forget(self, process_id: str) -> None:
        """Drop the record of a process that has ended."""

    async def close(self) -> None:
        """Let go. Running tasks go on, and nothing of the driver's stays behind if there are none."""
