"""Gives an allocation the ephemeral disk of the one that it replaces."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from functools import partial

from muster.drivers.driver import DriverError, Progress
from muster.host.runtime import Result, jittered, sleep, timeout_without_lag, to_its_end
from muster.model.assignment import Assignment
from muster.model.job import Group
from muster.node.disks import places
from muster.node.disks.sending import BUSY, find_disk
from muster.node.disks.stream import CHUNK_BYTES, LEAST_LIMIT_MB, StreamError
from muster.node.disks.unpacking import Unpacker
from muster.node.facilities import Facilities
from muster.rpc.calls import CallError, Replies
from muster.rpc.requests import FetchDisk, FindDisks, Forebears
from muster.text.duration import MINUTE, SECOND, format_duration
from muster.wire.decode import printable

PATIENCE = 2 * MINUTE  # From the first failure, no new try begins after this.
LONGEST_QUEUE = 30 * MINUTE  # The same, for a node that is busy with other disks.
STALL = 30 * SECOND  # For each chunk.
RETRY = 2 * SECOND

_PASSING = (409, BUSY, 500, 502, 503, 504)


async def inherit_disk(assignment: Assignment, group: Group, node: Facilities, tell: Progress) -> None:
    """Its own folders are there. It may be cancelled or repeated, and goes on without what it cannot get.

    Raises DriverError if the disk is here and cannot be put in its place. It then stays for the next heir.
    """
    await _Heir(assignment, group, node, tell).inherit()


class _Heir:
    def __init__(self, assignment: Assignment, group: Group, node: Facilities, tell: Progress) -> None:
        self._assignment, self._group, self._node, self._tell = assignment, group, node, tell
        self._folder = node.workspace.folder(assignment.id)
        self._task_names = [task.name for task in group.tasks]
        self._first_failures: dict[int, int] = {}  # By the patience that they call for.

    async def inherit(self) -> None:
        if not await self._do(partial(places.has_arrived, self._folder)) and (cause := await self._obtain()):
            self._tell(f"Starting with an empty ephemeral disk: {printable(cause, 500)}")
            with suppress(OSError):
                await self._do(partial(places.discard_partial, self._folder))
            return
        self._first_failures.clear()
        try:
            await self._patiently(self._unpack)
        except CallError as error:  # No task may start with a part of it.
            raise DriverError(f"the inherited ephemeral disk has arrived, but the node {error}") from None

    async def _unpack(self) -> None:
        try:
            async with self._node.estates.moving:
                await self._do(partial(places.unpack, self._folder, places.parts_of(self._task_names)))
        except OSError as error:  # A full disk, for one, may pass.
            raise CallError(500, f"cannot put it in its place: {error.strerror}") from None

    async def _obtain(self) -> str:
        """Returns why it could not, or ""."""
        try:
            sources = await self._patiently(self._sources)
        except CallError as error:
            return f"cannot ask where the old one is: {error}"
        causes = []
        for source in sources:
            take = self._move if source in self._node.estates.owners else self._fetch
            try:
                await self._patiently(partial(take, source))
            except (CallError, StreamError, OSError) as error:
                if not await self._do(partial(places.has_arrived, self._folder)):
                    cause = error.strerror if isinstance(error, OSError) else error
                    causes.append(f"cannot get that of allocation {source[:8]}: {cause}")
                    continue
            self._tell(f"Took over the ephemeral disk of allocation {source[:8]}")
            return ""
        return "; ".join(reversed(causes)) or "the allocation that it replaces has been collected"

    async def _patiently(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        runtime = self._node.runtime
        while True:
            try:
                return await attempt()
            except CallError as error:
                if error.status not in _PASSING:
                    raise
                patience, now = LONGEST_QUEUE if error.status == BUSY else PATIENCE, runtime.steady()
                if patience not in self._first_failures:
                    self._tell(f"Waiting for the ephemeral disk: {printable(str(error), 300)}")
                if now - self._first_failures.setdefault(patience, now) >= patience:
                    raise
            await sleep(jittered(RETRY, runtime.random))

    async def _sources(self) -> list[str]:
        """The usual case needs no server."""
        previous = self._node.estates.owners.get(self._assignment.previous_id)
        if previous and any(task.started_at for task in previous.run.tasks.values()):
            return [self._assignment.previous_id]
        try:
            async with timeout_without_lag(STALL), self._call(FindDisks(self._assignment.id)) as replies:
                reply = await anext(replies, None)
        except TimeoutError:
            raise CallError(504, "the server does not answer") from None
        return reply.allocation_ids if isinstance(reply, Forebears) else []

    async def _move(self, source: str) -> None:
        node = self._node
        async with node.estates.moving:
            found = await find_disk(node, source, self._task_names)
            await self._do(partial(places.move, node.workspace.folder(source), self._folder, found))

    async def _fetch(self, source: str) -> None:
        estates, incoming = self._node.estates, self._folder / places.PARTIAL
        discard = partial(places.discard_partial, self._folder)
        limit_mb = max(self._group.ephemeral_disk.size_mb, LEAST_LIMIT_MB)
        async with estates.receiving:
            await self._do(discard)  # What an agent that was killed has left.
            unpacker = Unpacker(incoming, places.parts_of(self._task_names), limit_mb)
            try:
                async with self._call(FetchDisk(heir_id=self._assignment.id, source_id=source)) as replies:
                    await self._receive(replies, unpacker)
                async with estates.moving:
                    await self._do(partial(places.accept, incoming, self._folder))
            finally:
                unpacker.close()
                await self._do(discard)

    async def _receive(self, replies: Replies, unpacker: Unpacker) -> None:
        while not unpacker.is_complete:
            try:
                async with timeout_without_lag(STALL):
                    chunk = await anext(replies, None)
            except TimeoutError:
                raise CallError(504, f"nothing came for {format_duration(STALL)}") from None
            if not isinstance(chunk, bytes):
                raise CallError(502, "the transfer broke off")
            before = unpacker.weight
            await self._do(partial(unpacker.take, chunk))
            # With the limits of size, this bounds how long a node can draw a transfer out.
            if unpacker.weight - before < CHUNK_BYTES and not unpacker.is_complete:
                raise CallError(502, "the transfer broke off")

    def _call(self, request: FindDisks | FetchDisk) -> "aclosing[Replies]":
        if (calls := self._node.estates.calls) is None:
            raise CallError(503, "no server is connected")
        return aclosing(calls.call(request))

    async def _do(self, work: Callable[[], Result]) -> Result:
        return await to_its_end(self._node.runtime.offload(work))
