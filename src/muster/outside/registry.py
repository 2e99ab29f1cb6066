"""An agent's outside services: changed by requests and files, kept on disk, checked, and reported."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import structlog

from muster.catalog.hosts import agent_offers
from muster.control.refusal import ConflictError, NotFoundError, RefusedError
from muster.control.removal import refuse_defined
from muster.host.runtime import Runtime, wait_and_clear
from muster.model.entry import Health, HealthCheck
from muster.model.host import AgentProfile
from muster.model.outside import CheckDefinition, Definition, OutsideCheck, OutsideService
from muster.model.query import HostPage
from muster.node.probes import Prober
from muster.outside.holdings import HeldCheck, HeldService, Holdings
from muster.outside.monitor import Monitor, Result
from muster.outside.reporter import Reporter
from muster.outside.shelf import Shelf
from muster.rpc.calls import CallError
from muster.store.store import Store, StoreError
from muster.text.duration import SECOND

log = structlog.get_logger()


Vet = Callable[[], None]
"""Raises if the change must not be made. No other change comes between it and this one."""


class Surroundings(NamedTuple):
    """What a registry asks of the rest of its agent."""

    host_page: Callable[[str, str], Awaitable[HostPage | None]]  # See HostQuery. It may raise CallError.
    has_allocation: Callable[[str], bool]


class RegistrySettings(NamedTuple):
    profile: AgentProfile  # Without its id.
    datacenter: str
    allow_scripts: bool  # Through the API.
    boot_id: str = ""


class Registry:
    def __init__(
        self,
        settings: RegistrySettings,
        store: Store,
        prober: Prober,
        runtime: Runtime,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._settings, self._runtime, self._tasks = settings, runtime, tasks
        self._shelf = Shelf(store, settings.boot_id)
        self._monitor = Monitor(prober, runtime, tasks, self._alias_target, self._note_result)
        self.reporter = Reporter(settings.profile, settings.datacenter, self._contents, self._note_tombstones)
        self._turn = asyncio.Lock()
        self._wake = asyncio.Event()
        self._tombstones: list[int] = []
        self._surroundings: Surroundings | None = None
        self.changed = asyncio.Event()  # Set and cleared at once, whenever its services change.

    @property
    def holdings(self) -> Holdings:
        return self._shelf.holdings

    def checks(self) -> dict[str, HealthCheck]:
        return self._monitor.checks()

    async def load(self, files: Iterable[Definition]) -> None:
        """Before the first report, so that a restart never shows an empty set. Raises StoreError."""
        await self._shelf.load()
        holdings = self.holdings.copy()
        self._follow_files(holdings, files)
        for key, each in list(holdings.checks.items()):
            if each.definition.type == "script" and not (each.file or self._settings.allow_scripts):
                log.warning("Script checks are off, so one that was registered is dropped", check=key)
                del holdings.checks[key]
        await self._shelf.put(holdings, self._shelf.results)
        self._follow(self._shelf.results)

    def start(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._tasks.create_task(self._tidy_regularly())

    async def register(
        self, definition: Definition, *, replace_checks: bool = False, vet: Vet | None = None
    ) -> None:
        if not self._settings.allow_scripts and any(each.type == "script" for each in definition.checks):
            raise RefusedError(
                "Scripts are disabled on this agent from remote calls; "
                "consul { enable_script_checks = true } allows them"
            )

        def change(holdings: Holdings) -> None:
            if offer := definition.offer:
                self._require_not_in_file("service", offer.id, holdings.services.get(offer.id))
                if self.derives(offer.id):
                    raise _refuse_derived_id(offer.id)
            for check in definition.checks:
                self._require_not_in_file("check", check.id, holdings.checks.get(check.id))
                if not offer:
                    self.require_service(check.service_id)
            holdings.add(definition, self._runtime.random, replace_checks=replace_checks)
            holdings.require_within_limits()

        await self._change(change, vet)

    async def deregister_service(self, service_id: str, vet: Vet | None = None) -> None:
        def change(holdings: Holdings) -> None:
            self._require_not_in_file("service", service_id, holdings.services.get(service_id))
            holdings.drop_service(service_id)

        await self._change(change, vet)

    async def deregister_check(self, check_id: str, vet: Vet | None = None) -> None:
        def change(holdings: Holdings) -> None:
            self._require_not_in_file("check", check_id, holdings.checks.pop(check_id, None))

        await self._change(change, vet)

    async def reload(self, files: Iterable[Definition]) -> None:
        await self._change(lambda holdings: self._follow_files(holdings, files))

    def _follow_files(self, holdings: Holdings, files: Iterable[Definition]) -> None:
        holdings.follow_files(files, self._runtime.random)
        holdings.require_within_limits()
        for key, each in holdings.services.items():
            if each.file and self.derives(key):
                raise RefusedError(f"{each.file}: {_refuse_derived_id(key)}")

    async def update_ttl(self, check_id: str, result: Result) -> None:
        held = self.holdings.checks.get(check_id)
        if held is None:
            raise NotFoundError(f'Unknown check ID "{check_id}" on this agent')
        if held.definition.type != "ttl":
            raise RefusedError(f'CheckID "{check_id}" does not have associated TTL')
        if self._monitor.update_ttl(check_id, result):
            await self._change(lambda _: None)

    async def _change(self, change: Callable[[Holdings], None], vet: Vet | None = None) -> None:
        # A client that hangs up must not stop it between the disk and the report.
        await asyncio.shield(self._commit(change, vet))
        await self.reporter.shown()

    async def _commit(self, change: Callable[[Holdings], None], vet: Vet | None = None) -> None:
        async with self._turn:
            if vet:
                vet()
            before, holdings = self.holdings, self.holdings.copy()
            change(holdings)
            await self._shelf.put(holdings, self._monitor.results())
            if holdings != before:
                self._follow({})

    def _follow(self, remembered: dict[str, Result]) -> None:
        self._monitor.follow({key: each.definition for key, each in self.holdings.checks.items()}, remembered)
        self.reporter.note_change(is_urgent=True)
        self.changed.set()
        self.changed.clear()

    async def _tidy_regularly(self) -> None:
        while True:
            await wait_and_clear(self._wake, SECOND)
            with suppress(StoreError):  # The server hides what is deleted for as long as it is reported.
                await self._commit(self._tidy)
            self.reporter.tick()

    def _tidy(self, holdings: Holdings) -> None:
        holdings.drop_serials(self._tombstones)
        for service_id in self._monitor.overdue_services() & holdings.services.keys():
            log.info(
                "A service is deregistered, since its check has been critical for too long",
                service=service_id,
            )
            holdings.drop_service(service_id)
        for service_id in {
            each.definition.service_id for each in holdings.checks.values()
        } - holdings.services.keys():
            if service_id and not self.derives(service_id):
                holdings.drop_service(service_id)

    def _contents(self) -> tuple[list[OutsideService], list[OutsideCheck]]:
        held, checks = self.holdings, self._monitor.checks()
        return (
            [
                OutsideService(offer=each.offer, serial=each.serial, file=each.file)
                for each in held.services.values()
            ],
            [
                OutsideCheck(check=checks[key], serial=each.serial, file=each.file)
                for key, each in held.checks.items()
            ],
        )

    def _note_result(self, status: Health | None) -> None:
        """Good news is stored before it is told, or a crash would take it back. Bad news cannot wait."""
        self.reporter.note_change(is_urgent=status == "critical")
        if status:
            self._wake.set()

    def _note_tombstones(self, serials: list[int]) -> None:
        self._tombstones = serials
        if serials:
            self._wake.set()

    def require_service(self, service_id: str) -> None:
        if service_id and service_id not in self.holdings.services and not self.derives(service_id):
            raise NotFoundError(f'ServiceID "{service_id}" does not exist on this agent')

    def derives(self, service_id: str) -> bool:
        """Whether the id is of a workload on this node, or of one of the agent's own entries."""
        if service_id.startswith("_nomad-task-"):
            return self._surroundings is not None and self._surroundings.has_allocation(
                service_id.removeprefix("_nomad-task-")[:36]
            )
        return any(each.id == service_id for each in agent_offers(self.reporter.profile))

    def _require_not_in_file(self, kind: str, key: str, held: HeldService | HeldCheck | None) -> None:
        if held and held.file:
            raise refuse_defined(f'{kind} "{key}"', held.file, self.reporter.host_name)

    async def _alias_target(self, alias: CheckDefinition) -> tuple[HealthCheck, ...] | None:
        host_name = alias.alias_node or self.reporter.host_name
        is_own = host_name.lower() == self.reporter.host_name.lower()
        if is_own and alias.alias_service in self.holdings.services:
            checks = tuple(
                each for each in self.checks().values() if each.service_id in ("", alias.alias_service)
            )
        else:
            if self._surroundings is None:
                raise CallError(503, "the agent is starting")
            page = await self._surroundings.host_page(host_name, "" if is_own else alias.alias_service)
            entries = [each for each in page.entries if each.offer.id == alias.alias_service] if page else []
            if page is None or (alias.alias_service and not entries):
                return None
            checks = entries[0].checks if entries else page.checks
        # An alias that is a check of its node would otherwise hold itself critical for ever.
        return tuple(
            each
            for each in checks
            if each.id != alias.id and not (each.type == "alias" and not each.service_id)
        )


def _refuse_derived_id(service_id: str) -> ConflictError:
    return ConflictError(f'the id "{service_id}" is of an entry that this agent has by what it runs')
