"""The start of every connection to the rpc port. Any server tells who leads, and only the leader lets in."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from muster.host.runtime import Bell, timeout_without_lag
from muster.rpc.calls import Handler
from muster.rpc.link import Link
from muster.rpc.messages import Hello, Inquiry, Message, PeerHello, Refusal, Relay, Roster
from muster.rpc.transport import LinkError
from muster.server.leadership import Leadership
from muster.server.liaison import Liaison
from muster.store.council import Council
from muster.text.duration import SECOND

_HELD = SECOND
_NO_SERVER = "a server needs a server's certificate, or without TLS a living membership in the same etcd"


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
                message = await self._receive(link)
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
        if not isinstance(message, Hello | PeerHello | Relay):
            raise LinkError(f"{link.peer} did not say who it is")
        if leadership := self._leadership():
            await self._let_in(leadership, link, message, handler)
        elif isinstance(message, Hello) and self._liaison.is_connected:
            await self._liaison.relay(link, message)
        else:
            link.send(Refusal(reason=f'server "{self._council.own.name}" is not the leader'))

    async def _let_in(
        self, leadership: Leadership, link: Link, first: Hello | PeerHello | Relay, handler: Handler
    ) -> None:
        if not isinstance(first, Hello):
            name = first.name if isinstance(first, Relay) else first.peer.name
            if not leadership.is_server(link, name, first.secret):
                link.send(Refusal(reason=_NO_SERVER))
                raise LinkError(f"{link.peer} says that it is a server, and {_NO_SERVER}")
        if not isinstance(first, Relay):
            await leadership.serve(link, first, link.certified, handler)
        elif isinstance(hello := await self._receive(link), Hello) and self._leadership() is leadership:
            await leadership.serve(link, hello, first.certified, handler)

    async def _receive(self, link: Link) -> Message:
        async with timeout_without_lag(self._patience) if self._patience else nullcontext():
            return await link.receive()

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
