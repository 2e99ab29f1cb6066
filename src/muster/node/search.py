"""Finds the server that leads."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple

import structlog

from muster.host.runtime import Runtime, jittered, sleep, timeout_without_lag
from muster.rpc.link import Link
from muster.rpc.messages import Inquiry, Roster
from muster.rpc.transport import Dialer, LinkError
from muster.text.duration import MILLISECOND, SECOND

FIRST_RETRY = 50 * MILLISECOND
LONGEST_RETRY = SECOND
_HEAD_START = 200 * MILLISECOND
_ANSWER_TIMEOUT = 5 * SECOND
_MOST_ASKED = 32
_OFFERS_DECLINED = 2  # Of a follower to relay. They come a second apart, while the leader is tried directly.

log = structlog.get_logger()


class Contact(NamedTuple):
    link: Link
    address: str
    name: str  # The leader's, also when a follower passes the messages on.


class Search:
    """Asks all servers side by side, so that one that is frozen or out of reach holds up nothing."""

    def __init__(self, dial: Dialer, runtime: Runtime) -> None:
        self._dial, self._runtime = dial, runtime
        self._complaints: dict[str, str] = {}
        self.trouble = "it is starting"

    def complain(self, address: str, cause: str) -> None:
        self.trouble = cause
        if self._complaints.get(address) != cause:
            self._complaints[address] = cause
            log.warning("No server; tasks keep running", server=address, cause=cause)

    def forgive(self) -> None:
        self._complaints, self.trouble = {}, ""

    async def find(self, addresses: Iterable[str], *, last: str = "", but: str = "") -> Contact:
        """The address `last` is asked after the others. The server that is named `but` does not count."""
        found: asyncio.Future[Contact] = asyncio.get_running_loop().create_future()
        asked: dict[str, asyncio.Task[None]] = {}

        def begin(address: str, delay: int) -> None:
            if address and address not in asked and len(asked) < _MOST_ASKED and not found.done():
                asked[address] = tasks.create_task(keep_asking(address, delay))

        async def keep_asking(address: str, delay: int) -> None:
            retry = FIRST_RETRY
            await sleep(delay)
            while True:
                try:
                    return await ask(address, Link(await self._dial(address)))
                except LinkError as error:
                    if not but:
                        self.complain(address, str(error))
                await sleep(jittered(retry, self._runtime.random))
                retry = min(2 * retry, LONGEST_RETRY)

        async def ask(address: str, link: Link) -> None:
            offers = 0
            try:
                while not (roster := await _inquire(link)).leads:
                    offers = offers + 1 if roster.relays_to not in ("", but) else 0
                    if offers > _OFFERS_DECLINED:
                        break
                    begin(roster.leader, 0)
                    if not but:
                        self.trouble = roster.trouble or "the servers have no leader that it can reach"
            except BaseException:
                link.close()
                raise
            name = roster.name if roster.leads else roster.relays_to
            if found.done() or (but and name == but):
                link.close()
            else:
                found.set_result(Contact(link, address, name))

        try:
            async with asyncio.TaskGroup() as tasks:
                for address in sorted(addresses, key=lambda each: each == last):
                    begin(
                        address,
                        jittered(_HEAD_START, self._runtime.random) if asked and address == last else 0,
                    )
                await found
                for task in asked.values():
                    task.cancel()
        except BaseException:
            if found.done() and not found.cancelled():
                found.result().link.close()
            raise
        return found.result()


async def _inquire(link: Link) -> Roster:
    link.send(Inquiry())
    try:
        async with timeout_without_lag(_ANSWER_TIMEOUT):
            answer = await link.receive()
    except TimeoutError:
        raise LinkError(f"{link.peer} did not answer") from None
    if not isinstance(answer, Roster):
        raise LinkError(f"{link.peer} sent an unexpected {type(answer).__name__}")
    return answer
