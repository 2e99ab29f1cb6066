"""The inward half of the bridge: the leader follows a real Consul's whole catalog with one blocking query."""

import asyncio
import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import structlog
from msgspec import Raw
from msgspec.structs import replace

from muster.bridge.consul import CONSISTENT, Answer, Consul, ConsulError
from muster.control.mirror import is_current, let_go, set_head, take_in
from muster.host.runtime import Runtime, in_slices, jittered, sleep
from muster.model.bridge_marks import own_ids
from muster.model.mirror import Mirrored, MirrorHead, MirrorKey
from muster.server.committer import Committer
from muster.store.store import StoreError
from muster.text.duration import MILLISECOND, MINUTE, SECOND
from muster.wire.consul.dump import NodeReading

# The one route that gives nodes, services and checks as of one moment. Read apart, a service could be seen
# without the check that fails.
DUMP_PATH = "/v1/internal/ui/nodes"
WAIT = 10 * SECOND
OUTPUT_INTERVAL = MINUTE  # What checks print is taken in this often, unless their status changes too.
# A Consul that has lost its latest state gets it back from its agents, which sync about once a minute.
HOLD = 3 * MINUTE

_SHORTEST_REST, _LONGEST_REST = 100 * MILLISECOND, 2 * SECOND
_REST_PER_WORK = 3
_BYTES_PER_SECOND = 4 << 20  # The most that a catalog which never rests makes Consul's leader send.
_RETRY = 2 * SECOND
_STEPS_PER_SLICE = 100
_RECORDS_PER_COMMIT = 50
_SKIPS_LOGGED = 20

log = structlog.get_logger()


class MirrorStatus(NamedTuple):
    confirmed_at: int  # By the wall clock. 0 if it never was.
    trouble: str
    instances: int
    nodes: int
    skipped: tuple[str, ...]
    held: int  # Records that stay for now, though Consul has lacked them since its index went backwards.


class Mirror:
    def __init__(self, consul: Consul, committer: Committer, runtime: Runtime) -> None:
        self._consul, self._committer, self._runtime = consul, committer, runtime
        self._head: MirrorHead | None = None  # Newer than the stored one.
        self._readings: dict[bytes, NodeReading] = {}  # By the digest of a node's part of the last answer.
        self._skipped: tuple[str, ...] = ()
        self._held: set[MirrorKey] = set()  # Known from before its index went backwards, and not seen since.
        self._holds_until = 0  # By the steady clock, as is the next.
        self._output_due = 0

    @property
    def head(self) -> MirrorHead:
        return self._head or self._stored_head

    @property
    def status(self) -> MirrorStatus:
        table, head = self._committer.committed.mirrored, self.head
        nodes = len(table.by("is_node", True))
        return MirrorStatus(
            head.confirmed_at, head.trouble, len(table) - nodes, nodes, self._skipped, len(self._held)
        )

    async def run(self) -> None:
        """Until it is cancelled. Whatever goes wrong, the mirror stays as it was."""
        index = 0
        while True:
            try:
                answer = await self._consul.read(DUMP_PATH, CONSISTENT, after=index, wait=WAIT)
                start = self._runtime.steady()
                await self._take(answer)
                index, work = answer.index, self._runtime.steady() - start
                rest = min(max(work * _REST_PER_WORK, _SHORTEST_REST), _LONGEST_REST)
                rest = max(rest, len(answer.body) * SECOND // _BYTES_PER_SECOND)
            except Exception as error:
                index, rest = 0, jittered(_RETRY, self._runtime.random)
                await self._note_failure(error)
            await sleep(rest)

    @property
    def _stored_head(self) -> MirrorHead:
        return self._committer.working.mirror_heads.get(MirrorHead.key) or MirrorHead()

    async def _take(self, answer: Answer) -> None:
        committer, now, confirmed_at = self._committer, self._runtime.steady(), self._runtime.wall()
        wanted, state = dict[MirrorKey, Mirrored](), committer.working
        for number, _ in enumerate(self._read(answer, wanted), 1):
            if number % _STEPS_PER_SLICE == 0:
                await asyncio.sleep(0)
        was_holding = bool(self._holds_until)
        self._mind_the_index(answer.index, now)
        self._held.difference_update(wanted if self._held else ())
        with_output = now >= self._output_due
        news = [
            each
            async for each in in_slices(wanted.values(), _STEPS_PER_SLICE)
            if not is_current(state, each, with_output=with_output)
        ]
        known = (each.key async for each in in_slices(state.mirrored, _STEPS_PER_SLICE))
        gone = [key async for key in known if key not in wanted and key not in self._held]
        # What is new comes first, so that a service whose instances are replaced is never empty.
        for start in range(0, len(news), _RECORDS_PER_COMMIT):
            await committer.propose(partial(take_in, records=news[start : start + _RECORDS_PER_COMMIT]))
        await _remove(committer, gone)
        if with_output:
            self._output_due = now + OUTPUT_INTERVAL
        if self.head.trouble:
            log.info("The bridge reads the real Consul again")
        stored = self._stored_head
        # The higher index stays for as long as the hold, so that the next leader holds too.
        index = max(answer.index, self.head.consul_index) if self._holds_until else answer.index
        self._head = MirrorHead(consul_index=index, confirmed_at=confirmed_at)
        if (
            news
            or gone
            or stored.trouble
            or not stored.consul_index
            or was_holding != bool(self._holds_until)
        ):
            await committer.propose(partial(set_head, head=self._head))

    def _read(self, answer: Answer, wanted: dict[MirrorKey, Mirrored]) -> Iterator[None]:
        """Fills `wanted`, in small steps. Raises ConsulError if the answer cannot be the whole catalog."""
        clusters, readings = own_ids(self._committer.working.cluster), dict[bytes, NodeReading]()
        for text in answer.decoded(list[Raw]):
            digest = hashlib.blake2b(memoryview(text), digest_size=16).digest()
            reading = readings[digest] = self._readings.get(digest) or NodeReading()
            if digest not in self._readings:
                yield from reading.read(text, clusters)
            yield
            for record in reading.records:
                wanted[record.key] = record
                yield
        # Consul does not refuse a token that has lost its rights. It leaves out what the token may not read.
        if not any(each.is_server for each in readings.values()):
            raise ConsulError(
                'the answer lacks the service "consul", which every Consul has. '
                "The bridge's token needs service:read and node:read"
            )
        if not answer.index:
            raise ConsulError("the answer has no X-Consul-Index")
        self._readings = readings
        self._report([each for reading in readings.values() for each in reading.skipped])

    def _mind_the_index(self, index: int, now: int) -> None:
        if not self._holds_until:
            if index < self.head.consul_index:
                log.warning("The real Consul's index has gone backwards; what it lacks now stays for a while")
                self._held = {each.key for each in self._committer.working.mirrored}
                self._holds_until = now + HOLD
        elif self.head.trouble:  # Its agents may not have reached it either.
            self._holds_until = now + HOLD
        elif now >= self._holds_until:
            self._holds_until, self._held = 0, set()

    def _report(self, skipped: Sequence[str]) -> None:
        for cause in sorted(set(skipped) - set(self._skipped))[:_SKIPS_LOGGED]:
            log.warning("The bridge skips an entry of the real Consul", cause=cause)
        self._skipped = tuple(skipped)

    async def _note_failure(self, error: Exception) -> None:
        if isinstance(error, StoreError):  # The committer has said so, and the next pass compares all again.
            return
        cause = str(error) if isinstance(error, ConsulError) else f"a fault in Muster: {error!r}"
        if cause != self.head.trouble:
            fault = None if isinstance(error, ConsulError) else error
            log.warning(
                "The bridge cannot read the real Consul; its entries stay", cause=cause, exc_info=fault
            )
        self._head = replace(self.head, trouble=cause)
        if not self._stored_head.trouble:  # Once for an outage, however its cause changes.
            with suppress(StoreError):
                await self._committer.propose(partial(set_head, head=self._head))


async def clear_mirror(committer: Committer) -> None:
    """For a leader that has no bridge."""
    state = committer.working
    while len(state.mirrored) or len(state.mirror_heads):
        try:
            await committer.propose(partial(set_head, head=None))  # First, so that the history can say why.
            await _remove(committer, [each.key for each in state.mirrored])
        except StoreError:
            await sleep(_RETRY)


async def _remove(committer: Committer, keys: Collection[MirrorKey]) -> None:
    ordered = sorted(keys, key=lambda key: not key[1])  # A node outlasts its services.
    for start in range(0, len(ordered), _RECORDS_PER_COMMIT):
        await committer.propose(partial(let_go, keys=ordered[start : start + _RECORDS_PER_COMMIT]))
