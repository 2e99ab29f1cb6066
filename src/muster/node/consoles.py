"""`alloc exec`: the commands that users run beside this node's tasks."""

import asyncio
from contextlib import aclosing
from functools import partial

import structlog

from muster.drivers.driver import Console, DriverError
from muster.model.console import Output, TerminalSize
from muster.node.orders import tasks_that_are_up
from muster.node.runner import Runner
from muster.rpc.alongside import alongside
from muster.rpc.calls import CallError, Replies
from muster.rpc.requests import Accepted, CommandEnd, Input, Inputs, RunCommand
from muster.wire.decode import printable

MAX_CONSOLES = 64
# Clients send their terminal's size first of all. A program such as `ls` asks for it once, as it starts.
_SIZE_PATIENCE_SECONDS = 0.5

log = structlog.get_logger()


class Consoles:
    def __init__(self, *, are_disabled: bool) -> None:
        self._are_disabled = are_disabled
        self._open = 0

    async def run(self, runner: Runner, request: RunCommand, inputs: Inputs) -> Replies:
        """The command is killed when this is closed."""
        if self._are_disabled:
            raise CallError(403, "Permission denied: this node sets client.disable_remote_exec")
        tasks_that_are_up(runner, request.task)
        if self._open >= MAX_CONSOLES:
            raise CallError(429, f"this node runs {MAX_CONSOLES} exec commands, which is its limit")
        self._open += 1
        first = asyncio.ensure_future(anext(inputs, None))
        try:
            yield Accepted()
            size = await _first_size(first) if request.has_terminal else None
            # Without the arguments, which may hold secrets.
            program = printable(request.command[0])
            log.info("Exec", allocation=request.allocation_id, task=request.task, program=program)
            driver, launch = runner.driver(request.task), runner.launch(request.task)
            async with (
                driver.open_console(launch, request.command, size) as console,
                aclosing(alongside(console.read, partial(_feed, console, first, inputs))) as outputs,
            ):
                while isinstance(output := await anext(outputs), Output):
                    yield output
            yield CommandEnd(output)
        except DriverError as error:
            raise CallError(400, str(error)) from None
        finally:
            self._open -= 1
            first.cancel()
            await asyncio.gather(first, return_exceptions=True)


async def _first_size(first: asyncio.Future[Input | None]) -> TerminalSize:
    await asyncio.wait([first], timeout=_SIZE_PATIENCE_SECONDS)
    given = first.result() if first.done() else None
    return given if isinstance(given, TerminalSize) else TerminalSize()


async def _feed(console: Console, first: asyncio.Future[Input | None], rest: Inputs) -> None:
    given = await first
    while given is not None:
        if isinstance(given, TerminalSize):
            console.resize(given)
        elif given:
            await console.write(given)
        else:
            await console.close_input()
        given = await anext(rest, None)
