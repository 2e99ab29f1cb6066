"""This node's task containers: starts each once, finds them again, and removes them."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from muster.drivers.docker.config import Config, config_of
from muster.drivers.docker.container import Container
from muster.drivers.docker.engine import RefusalError
from muster.drivers.docker.link import Link
from muster.drivers.docker.marks import Marks, container_name
from muster.drivers.docker.networking import inner_ports, network_of
from muster.drivers.docker.reaper import is_inside, kill_commands
from muster.drivers.docker.records import Record, Records
from muster.drivers.docker.request import creation_request
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.driver import DriverError
from muster.host.fingerprint import boot_id
from muster.host.runtime import sleep
from muster.model.process import Exit, Launch, Process
from muster.text.duration import MILLISECOND

_LOG_PATIENCE_SECONDS = 60
_POLL = 20 * MILLISECOND
_LOST_TO_REBOOT = Exit(code=-1, message="the machine restarted while the task ran")

log = structlog.get_logger()


class Fleet:
    def __init__(self, folder: Path, settings: DockerSettings, link: Link, marks: Marks) -> None:
        self._settings, self._link, self._marks, self._records = settings, link, marks, Records(folder)
        self.on_exit: Callable[[Process], None] = lambda process: None
        self._boot_id = boot_id()
        self._containers: dict[str, Container] = {}
        self._starts: dict[str, asyncio.Task[Process]] = {}
        self._removals: dict[str, asyncio.Task[None]] = {}
        self._interrupted: dict[str, Record] = {}  # Starts that the last agent began. The node asks again.

    def containers(self) -> list[Container]:
        return list(self._containers.values())

    def find(self, process_id: str) -> Container | None:
        return self._containers.get(process_id)

    def latest_attempt(self, task: str) -> str:
        running = (key for key, each in self._containers.items() if not each.ended.is_set())
        return next((key for key in running if key.rpartition("/")[0] == task), "")

    def known(self) -> set[str]:
        return {*self._containers, *self._starts, *self._interrupted}

    async def restore(self) -> None:
        records = await asyncio.to_thread(self._records.load)
        for record in records:
            # The engine may be a long time in saying so, and would give a code of its own making.
            if self._is_of_earlier_boot(record):
                record.exit = record.exit or _LOST_TO_REBOOT
        if local := [each.container_id for each in records if each.is_local and not each.exit]:
            await asyncio.to_thread(kill_commands, local, "")  # The last agent's checks.
        for record in records:
            if record.container_id:
                self._track(record)
                if record.is_forgotten:
                    self._removal(record.process_id)
            elif record.exit:
                self._records.drop(record.process_id)
            else:
                self._interrupted[record.process_id] = record

    def adopt(self, process_id: str, details: Any) -> None:
        """One that runs, and whose record is lost."""
        if process_id not in self.known():
            self._track(_started(Record(process_id=process_id), details))

    async def adopt_interrupted_starts(self) -> None:
        """Those that the engine has carried out."""
        for key in list(self._interrupted):
            purpose, details = await self._marks.holder(key) or ("", {})
            if purpose == key and details["State"]["Status"] != "created" and key in self._interrupted:
                self._track(_started(self._interrupted.pop(key), details))

    def abandon_interrupted_starts(self) -> None:
        while self._interrupted:
            self._records.drop(self._interrupted.popitem()[0])

    async def start(self, launch: Launch, make_way: Callable[[], Awaitable[None]]) -> Process:
        key = launch.process_id
        if container := self.find(key):
            return container.record.process
        if key not in self._starts:
            self._starts[key] = self._link.spawn(self._start(launch, make_way))
            self._starts[key].add_done_callback(lambda _: self._starts.pop(key))
            self._interrupted.pop(key, None)
        return await asyncio.shield(self._starts[key])

    async def until_started(self, process_id: str) -> None:
        if start := self._starts.get(process_id):
            await self._while_up(start)

    async def forget(self, process_id: str) -> None:
        if container := self.find(process_id):
            if not container.record.exit:
                raise DriverError("the task is still running")
            container.record.is_forgotten = True
            self._records.try_to_save(container.record)
            await self._while_up(self._removal(process_id))

    async def finish(self, timeout_ns: int) -> None:
        """Signals and removals that are under way get a moment."""
        for _ in range(timeout_ns // _POLL):
            if not self._removals and not any(each.awaits_signal for each in self.containers()):
                return
            await sleep(_POLL)

    def _is_of_earlier_boot(self, record: Record) -> bool:
        if record.boot_id:
            return record.boot_id != self._boot_id
        is_gone = record.is_local and not is_inside(record.pid, record.container_id)
        return is_gone and self._records.predates_boot(record)

    async def _while_up(self, task: asyncio.Task[Any]) -> None:
        while self._link.is_up and not task.done():
            await asyncio.wait([task], timeout=1)

    def _track(self, record: Record) -> Process:
        record.boot_id = record.boot_id or self._boot_id
        self._records.try_to_save(record)
        self._containers[record.process_id] = Container(
            record, self._records, self._link, lambda process: self.on_exit(process)
        )
        return record.process

    async def _start(self, launch: Launch, make_way: Callable[[], Awaitable[None]]) -> Process:
        record = Record(process_id=launch.process_id, boot_id=self._boot_id, log_config=launch.log_config)
        if not (launch.log_config.disabled or self._settings.disable_log_collection):
            record.log_prefix = launch.log_prefix
        try:
            config = config_of(launch)
            record.ports = inner_ports(launch, config)
            record.prefers_ipv6 = config.get("advertise_ipv6_address", False)
            self._records.save(record)
            await make_way()
            details = await self._link.patiently(partial(self._bring_up, launch, config))
        except (DriverError, OSError) as error:
            self._records.drop(launch.process_id)
            if getattr(error, "is_recoverable", False):
                self._link.spawn(self._link.patiently(partial(self._call_off, launch.process_id)))
            raise DriverError(
                f"cannot start the container: {error}", is_recoverable=getattr(error, "is_recoverable", False)
            ) from None
        return self._track(_started(record, details))

    async def _bring_up(self, launch: Launch, config: Config) -> Any:
        """The container's details. Any step of this may have been done before."""
        key, engine = launch.process_id, self._link.engine
        details: Any
        purpose, details = await self._marks.holder(key) or (key, None)
        if purpose != key:
            await self._clear_away(purpose, details["Id"])
            details = None
        elif details and details["State"]["Status"] == "created":  # What it mounts may have changed since.
            await self._request(launch, config)
        details = details or await self._marks.create(key, await self._request(launch, config))
        path = f"/containers/{details['Id']}"
        if details["State"]["Status"] == "created":
            try:
                await engine.call("POST", f"{path}/start")
            except RefusalError:
                await self._marks.remove(details["Id"])
                raise
        return await engine.call("GET", f"{path}/json")

    async def _call_off(self, process_id: str) -> None:
        """The engine may yet carry out a start that it never answered, and the task would run unlisted."""
        held = await self._marks.holder(process_id)
        if held and held[0] == process_id and process_id not in self.known():
            await self._marks.remove(held[1]["Id"])

    async def _request(self, launch: Launch, config: Config) -> dict[str, Any]:
        folder = self._records.folder(launch.process_id)
        request = await asyncio.to_thread(
            creation_request, launch, config, self._settings, self._link.cores, folder
        )
        request["Labels"] |= self._marks.labels(launch.process_id, launch.labels)
        return request

    async def _clear_away(self, process_id: str, container_id: str) -> None:
        """An earlier attempt has the name."""
        if (earlier := self.find(process_id)) is None:
            await self._marks.remove(container_id)
        elif earlier.record.exit:
            earlier.record.is_forgotten = True
            await asyncio.shield(self._removal(process_id))
        else:
            raise DriverError("the task's last container is still running", is_recoverable=True)

    def _removal(self, process_id: str) -> asyncio.Task[None]:
        if process_id not in self._removals:
            self._removals[process_id] = self._link.spawn(self._remove(self._containers[process_id]))
        return self._removals[process_id]

    async def _remove(self, container: Container) -> None:
        record, link = container.record, self._link
        while not container.logs.done():  # An engine that still hangs on to them is not waited for.
            await link.until_up()
            await asyncio.wait([container.logs], timeout=_LOG_PATIENCE_SECONDS)
            if link.is_up:
                container.logs.cancel()
        try:
            await link.patiently(partial(self._dispose_of, container))
        except DriverError as error:  # The sweep tries again.
            log.warning("Cannot remove a container", container=record.container_id[:12], cause=str(error))
        self._records.drop(record.process_id)
        del self._containers[record.process_id], self._removals[record.process_id]

    async def _dispose_of(self, container: Container) -> None:
        record, engine = container.record, self._link.engine
        if not self._settings.removes_containers and (
            kept := await engine.find("GET", f"{container.path}/json")
        ):
            # Under another name it is the operator's.
            name = f"{container_name(record.process_id)}-{record.container_id[:12]}"
            if not kept["State"]["Running"]:
                if kept["Name"] != f"/{name}":
                    await engine.find("POST", f"{container.path}/rename", name=name)
                return
        await self._marks.remove(record.container_id)


def _started(record: Record, details: Any) -> Record:
    record.container_id, record.pid, record.image = details["Id"], details["State"]["Pid"], details["Image"]
    record.is_local = is_inside(record.pid, record.container_id)
    record.network = network_of(details, record.ports, prefers_ipv6=record.prefers_ipv6)
    record.has_terminal = details["Config"]["Tty"]
    record.usual_signal = details["Config"].get("StopSignal") or record.usual_signal
    return record
