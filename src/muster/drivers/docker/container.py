"""Sees one started container through to its removal."""

import asyncio
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from muster.drivers.docker.engine import EngineAwayError, RefusalError
from muster.drivers.docker.host_process import HostProcess
from muster.drivers.docker.link import Link, Setbacks
from muster.drivers.docker.logs import LogCopier
from muster.drivers.docker.records import Record, Records
from muster.drivers.driver import DriverError
from muster.host.runtime import sleep, wait_and_clear
from muster.model.process import Exit, Process
from muster.text.duration import MILLISECOND, SECOND

_SIGNAL_TIMEOUT = 10 * SECOND
_HEAD_START = SECOND  # Of the agent's own kill, before the one that needs no agent.
_RETRY_PAUSE = 250 * MILLISECOND
_VERDICT_PATIENCE = 30 * SECOND  # With an engine that answers pings, and says nothing of a dead container.
_LAST_WORDS_SECONDS = 3
_UNSEEN = Exit(code=-1, message="its container ended while the Docker engine did not answer")
_REMOVED = Exit(code=-1, message="its container was removed by somebody else")
_RESTARTED = Exit(code=-1, message="its container was restarted by somebody else")


class Container:
    def __init__(
        self, record: Record, records: Records, link: Link, on_exit: Callable[[Process], None]
    ) -> None:
        self.record, self._records, self._link, self._on_exit = record, records, link, on_exit
        self.path = f"/containers/{record.container_id}"
        self.host = HostProcess(record.pid, record.container_id) if record.is_local else None
        self.ended = asyncio.Event()
        self._ordered = asyncio.Event()
        self.logs = link.spawn(self._copy_logs())
        self.watch = link.spawn(self._watch())

    @property
    def is_within_reach(self) -> bool:
        """Whether this agent can kill its processes without the engine."""
        return self.host is not None and os.geteuid() == 0

    @property
    def awaits_signal(self) -> bool:
        record = self.record
        is_overdue = record.kill_at is not None and record.kill_at <= time.monotonic_ns()
        return not self.ended.is_set() and (is_overdue or bool(record.unsent_signal))

    async def stop(self, name: str, timeout_ns: int) -> None:
        record, deadline = self.record, time.monotonic_ns() + timeout_ns
        if record.kill_at is None:
            record.kill_at, record.unsent_signal = deadline, name or record.usual_signal
        elif name == "SIGKILL" and deadline < record.kill_at:
            record.kill_at = deadline
        else:
            return
        self._records.try_to_save(record)
        self._ordered.set()
        if self.host and self.is_within_reach:
            await self.host.kill_later(timeout_ns + _HEAD_START)

    async def signal(self, name: str) -> None:
        """Through the engine if it is there, since under some runtimes the pid is that of a sandbox."""
        setbacks = Setbacks(self._link)
        while not self.ended.is_set():
            if self._link.is_up:
                try:
                    await self._link.engine.call(
                        "POST", f"{self.path}/kill", signal=name, timeout_ns=_SIGNAL_TIMEOUT
                    )
                    return
                except RefusalError as error:
                    if error.status not in (404, 409):
                        raise
                    break
                except EngineAwayError as error:
                    try:
                        await setbacks.note(error)
                    except DriverError:
                        if self.host and self.host.send(name):
                            return
                        raise
            elif self._link.is_down and self.host and self.host.send(name):
                return
            await sleep(_RETRY_PAUSE)
        raise DriverError("the task is not running")

    async def _copy_logs(self) -> None:
        if self.record.log_prefix:
            folder = self._records.folder(self.record.process_id)
            copier = await asyncio.to_thread(LogCopier, self.record, folder)
            await copier.run(self._link, self.ended)

    async def _watch(self) -> None:
        if self.record.exit:
            self.ended.set()
            return
        stopping = self._link.spawn(self._carry_out_stop())
        outcome = await self._await_end()
        self.ended.set()
        stopping.cancel()
        if self._link.is_up:
            await asyncio.wait([self.logs], timeout=_LAST_WORDS_SECONDS)
        self.record.exit = outcome
        self._records.try_to_save(self.record)
        self._on_exit(self.record.process)

    async def _await_end(self) -> Exit:
        """Only the engine knows the exit code, but the catalog must not wait for an engine that is away."""
        verdict = self._link.spawn(self._keep_asking())
        if self.host is None:
            return await verdict
        death = self._link.spawn(self.host.wait())
        await asyncio.wait([verdict, death], return_when=asyncio.FIRST_COMPLETED)
        death.cancel()
        self._link.doubt()
        give_up = time.monotonic_ns() + _VERDICT_PATIENCE
        while not verdict.done() and not self._link.is_down and time.monotonic_ns() < give_up:
            await asyncio.wait([verdict], timeout=_RETRY_PAUSE / SECOND)
        return _UNSEEN if verdict.cancel() else verdict.result()

    async def _keep_asking(self) -> Exit:
        while True:
            with suppress(DriverError):
                if outcome := await self._link.patiently(self._ask):
                    return outcome
            await sleep(_RETRY_PAUSE)

    async def _ask(self) -> Exit | None:
        find = partial(self._link.engine.find, timeout_ns=None)
        details, answer = await find("GET", f"{self.path}/json"), None
        if details and details["State"]["Running"] and details["State"]["Pid"] == self.record.pid:
            answer = await find("POST", f"{self.path}/wait")
            details = await find("GET", f"{self.path}/json")
        if details and details["State"]["Running"]:
            return None if details["State"]["Pid"] == self.record.pid else _RESTARTED
        if self.host and self.host.is_alive:  # An engine that has lost its data has lost sight of it.
            self.host.send("SIGKILL")
        if details is None:
            return exit_with(answer["StatusCode"]) if answer else _REMOVED
        return exit_of(details["State"])

    async def _carry_out_stop(self) -> None:
        record = self.record
        while record.kill_at is None:
            await wait_and_clear(self._ordered)
        first = self._link.spawn(self._send_stop_signal())
        try:
            while (left := record.kill_at - time.monotonic_ns()) > 0:
                await wait_and_clear(self._ordered, left)
            while True:
                with suppress(DriverError):
                    await self.signal("SIGKILL")
                await sleep(SECOND)
        finally:
            first.cancel()

    async def _send_stop_signal(self) -> None:
        if name := self.record.unsent_signal:
            with suppress(DriverError):
                await self.signal(name)
            self.record.unsent_signal = ""
            self._records.try_to_save(self.record)


def exit_with(code: int, *, is_out_of_memory: bool = False) -> Exit:
    """The engine gives only a code, and 143 is what many a program exits with of its own accord."""
    number = int(signal.SIGKILL) if code == 128 + signal.SIGKILL else 0
    return Exit(code=code, signal=number, is_out_of_memory=is_out_of_memory)


def exit_of(state: dict[str, Any]) -> Exit:
    # The engine also says so if only a child was killed, and the task went on to end well.
    return exit_with(state["ExitCode"], is_out_of_memory=bool(state["OOMKilled"] and state["ExitCode"]))
