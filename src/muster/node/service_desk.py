"""Answers the requests that only this node can answer, whether they come from its agent or from a server."""

import asyncio
from contextlib import aclosing

from muster.host.runtime import in_slices
from muster.model.report import TaskReport
from muster.node.allocations import Allocations
from muster.node.consoles import Consoles
from muster.node.disks.sending import send_disk
from muster.node.facilities import Facilities
from muster.node.files import serve_files
from muster.node.meter import Meter
from muster.node.orders import restart_tasks, signal_tasks
from muster.rpc import requests
from muster.rpc.calls import CallError, Replies
from muster.rpc.requests import Duplex, FileRequest, PlainRequest, Reply, Request

_STEPS_PER_SLICE = 40


class ServiceDesk:
    def __init__(self, node: Facilities, allocations: Allocations, meter: Meter) -> None:
        self._node = node
        self._allocations = allocations
        self._consoles = Consoles(are_disabled=node.settings.disable_remote_exec)
        self._meter = meter

    async def serve(self, request: Request) -> Replies:
        """Raises CallError."""
        if isinstance(request, Duplex | FileRequest | requests.SendDisk):
            async with aclosing(self._stream(request)) as replies:
                async for reply in replies:
                    yield reply
        elif (answer := await self._answer(request)) is not None:
            yield answer

    def _stream(self, request: Duplex | FileRequest | requests.SendDisk) -> Replies:
        if isinstance(request, requests.SendDisk):
            return send_disk(self._node, request)
        if isinstance(request, Duplex):
            if not isinstance(command := request.request, requests.RunCommand):
                raise CallError(400, f"{type(command).__name__} takes no inputs")
            return self._consoles.run(
                self._allocations.runner(command.allocation_id), command, request.inputs
            )
        runner = self._allocations.runner(request.allocation_id)

        def task_report(name: str) -> TaskReport | None:
            return runner.report.tasks.get(name) if runner.report else None

        return serve_files(runner.context.folder, request, task_report, self._node.runtime)

    async def _answer(self, request: PlainRequest) -> Reply | None:
        allocations, metadata = self._allocations, self._node.metadata
        match request:
            case requests.RestartTasks():
                await restart_tasks(allocations.runner(request.allocation_id), request, self._node)
            case requests.SignalTasks():
                await signal_tasks(allocations.runner(request.allocation_id), request)
            case requests.CollectFolders():
                await allocations.collect_folders(request.allocation_id)
            case requests.MeasureAllocation():
                return await self._meter.allocation(allocations.runner(request.allocation_id))
            case requests.MeasureHost():
                return await self._meter.host()
            case requests.ReadMeta():
                return metadata.meta
            case requests.ChangeMeta():
                metadata.change(request.changes)
                await asyncio.shield(self._node.tasks.create_task(self._report_variables_again()))
                await metadata.settled()
                return metadata.meta
            case _:
                raise CallError(400, f"a node does not answer {type(request).__name__}")
        return None

    async def _report_variables_again(self) -> None:
        """A group's services may name the metadata. A task's keep the values that it was started with."""
        async for runner in in_slices(self._allocations.runners.values(), _STEPS_PER_SLICE):
            if runner.report and runner.report.variables and not runner.run.is_finished:
                runner.tell()
