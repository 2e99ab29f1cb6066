"""Collects and renders in slices. However many scrape, collections take a bounded share of the loop."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from muster.host.runtime import Runtime, sleep
from muster.host.timings import Timings
from muster.metrics import of_agent, of_node
from muster.metrics.formats import Format
from muster.metrics.of_cluster import cluster_rows
from muster.metrics.of_tasks import task_rows
from muster.metrics.series import Row
from muster.metrics.settings import TelemetrySettings
from muster.metrics.sheet import Sheet
from muster.metrics.usage import measure_usage
from muster.node.meter import processes_by_driver
from muster.node.node import LocalNode
from muster.rpc.calls import CallError
from muster.server.server import Server
from muster.text.duration import MILLISECOND, SECOND

MAX_WAITING = 64
_KEPT_BODIES = 4
_SLICE = 5 * MILLISECOND
_BREATH = MILLISECOND  # A read takes several turns of the loop.
_REST_PER_WORK = 4


class Scrape(NamedTuple):
    body: bytes
    hides_some: bool


class Scraper:
    def __init__(
        self,
        settings: TelemetrySettings,
        name: str,
        server: Server | None,
        node: LocalNode | None,
        runtime: Runtime,
        expiries: Callable[[], Mapping[str, int]],
        overview: Callable[[Server], Awaitable[bytes]],
    ) -> None:
        """`expiries` gives those of the certificates in use, and `overview` the JSON list of all services."""
        self.settings = settings
        self._name, self._server, self._node = name, server, node
        self._runtime, self._expiries, self._overview = runtime, expiries, overview
        self._lag = Timings()
        self._turn = asyncio.Lock()
        self._waiting: set[asyncio.Task[Scrape]] = set()
        self._sheet: Sheet | None = None
        self._sheet_leads = False  # It has the cluster's series.
        self._expiry: asyncio.TimerHandle | None = None
        self._bodies: dict[tuple[type[Format], frozenset[str]], bytes] = {}
        self._worked = 0  # For how long the latest turn has held the loop.

    async def run(self) -> None:
        await of_agent.measure_lag(self._lag, self._runtime)

    async def scrape(self, form: type[Format], may_read: Callable[[str], bool]) -> Scrape:
        """`may_read` is asked about namespaces. Raises CallError."""
        if len(self._waiting) >= MAX_WAITING:
            raise CallError(429, f"More than {MAX_WAITING} scrapes are waiting")
        # Shielded, or one who asks and leaves again and again would have each collection begun anew.
        self._waiting.add(task := asyncio.create_task(self._scrape(form, may_read)))
        task.add_done_callback(self._waiting.discard)
        return await asyncio.shield(task)

    async def _scrape(self, form: type[Format], may_read: Callable[[str], bool]) -> Scrape:
        async with self._turn:
            self._worked = 0
            if self._sheet_leads != bool(self._server and self._server.leads):
                self._forget()
            is_new = self._sheet is None
            sheet = self._sheet or await self._collect()
            namespaces = frozenset(filter(may_read, sheet.namespaces))
            if (body := self._bodies.get((form, namespaces))) is None:
                body = await self._render(sheet, form, namespaces)
            if is_new:
                self._sheet = sheet
                lifetime = max(self.settings.collection_interval, _REST_PER_WORK * self._worked)
                self._expiry = asyncio.get_running_loop().call_later(lifetime / SECOND, self._forget)
            if self._sheet and len(self._bodies) < _KEPT_BODIES:
                self._bodies[form, namespaces] = body
            return Scrape(body, namespaces != sheet.namespaces)

    def _forget(self) -> None:
        self._sheet, self._bodies, self._sheet_leads = None, {}, False
        if self._expiry:
            self._expiry.cancel()

    async def _render(self, sheet: Sheet, form: type[Format], namespaces: frozenset[str]) -> bytes:
        writer = form()
        await self._pour(sheet.rows_for(namespaces), writer.add)
        return writer.finish(sheet.time)

    async def _collect(self) -> Sheet:
        server, runtime = self._server, self._runtime
        host = self._name if self.settings.use_node_name else socket.gethostname()
        own = await runtime.offload(of_agent.process_rows)
        if self._node:
            await self._pour(await self._node_rows(self._node), own.append)
        sheet = Sheet(self.settings, host, runtime.wall())
        if server and (leadership := server.leadership):
            start, overview = runtime.steady(), await self._overview(server)
            self._worked += runtime.steady() - start
            await self._pour(cluster_rows(server, leadership, overview, self.settings, sheet.time), sheet.add)
            self._sheet_leads = server.leadership is leadership
            if not self._sheet_leads:
                sheet = Sheet(self.settings, host, sheet.time)
        own += of_agent.server_rows(server) if server else ()
        own += of_agent.agent_rows(self._name, self._lag, self._expiries())
        await self._pour(own, sheet.add)
        return sheet

    async def _node_rows(self, node: LocalNode) -> Iterator[Row]:
        settings = self.settings
        processes = processes_by_driver(node.runners) if settings.publish_allocation_metrics else {}
        host, usages = await measure_usage(node.meter, processes, with_host=settings.publish_node_metrics)

        def rows() -> Iterator[Row]:
            yield from of_node.connection_rows(node)
            if settings.publish_node_metrics:
                labels = of_node.node_labels(node)
                yield from of_node.allocation_rows(node.profile, node.runners, labels)
                yield from of_node.host_rows(host, labels) if host else ()
            yield from task_rows(node.runners, usages, node.meter.core_mhz, settings.meta_keys)

        return rows()

    async def _pour(self, rows: Iterable[Row], take: Callable[[Row], None]) -> None:
        steady = self._runtime.steady
        start = steady()
        for row in rows:
            if row.values:
                take(row)
            if (spent := steady() - start) > _SLICE:
                self._worked += spent
                await sleep(_BREATH)
                start = steady()
        self._worked += steady() - start
