"""The start of every connection to the rpc port. Any server tells who leads, and only the leader lets in."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from muster.host.runtime import Bell, timeout_without_lag
from muster.rpc.calls import Handler
from muster.rpc.link import Link
from muster.rpc.messages import Hello, Inquiry, PeerHello, Refusal, Roster
from muster.rpc.transport import LinkError
from muster.server.leadership import Leadership
from muster.server.liaison import Liaison
from muster.store.council import Council
from muster.text.duration import SECOND

_HELD = SECOND


class Reception:
    def __init__(
        self,
        council: Council,
        liaison: Liaison,
        leadership: Callable[[], Leadership | None],
        changed: Bell,
        patience: int,
    ) -> None:
        self._liaison = liaison
        self._council, self._leadership, self._changed, self._patience = (
            council,
            leadership,
            changed,
            patience,
        )

    async def serve(self, link: Link, handler: Handler) -> None:
        """Returns when the connection is over. Raises LinkError."""
        told: Roster | None = None
        while True:
            try:
                async with timeout_without_lag(self._patience) if self._patience else nullcontext():
                    message = await link.receive()
            except LinkError:
                if told:
                    return  # It has found the leader elsewhere.
                raise
            if not isinstance(message, Inquiry):
                break
            # Held, so that it learns of an election at once without asking all the time.
            await self._changed.until(partial(self._has_news, told), _HELD)
            link.send(told := self._roster())
        if isinstance(message, PeerHello):  # It may have heard of this server's election first.
            await self._changed.until(lambda: self._leadership() is not None, _HELD)
        if not isinstance(message, Hello | PeerHello):
            raise LinkError(f"{link.peer} did not say who it is")
        if leadership := self._leadership():
            await leadership.serve(link, message, handler)
        elif isinstance(message, Hello) and self._liaison.is_connected:
            await self._liaison.relay(link, message)
        else:
            link.send(Refusal(reason=f'server "{self._council.own.name}" is not the leader'))

    def _has_news(self, told: Roster | None) -> bool:
        return told != self._roster()

    def _roster(self) -> Roster:
        council = self._council
        return Roster(
            name=council.own.name,
            leads=self._leadership() is not None,
            leader=council.leader.rpc_address if council.leader and council.is_shared else "",
            relays_to=council.leader.name if council.leader and self._liaison.is_connected else "",
            trouble=council.trouble,
        )
