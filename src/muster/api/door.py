"""What a secret stands for, as any agent can tell it.

A server reads its own state. A node follows each secret that it has been shown, so that it hears of a
revocation at once, and goes on with what it knows while no server can be reached.
"""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, aclosing, contextmanager, suppress
from typing import Protocol

from muster.host.runtime import Alarm, timeout_without_lag
from muster.model.access import Bearer, Standing
from muster.model.allocation import Allocation
from muster.model.secret_query import StandingQuery
from muster.model.token import digest_of
from muster.node.node import LocalNode
from muster.rpc.calls import CallError, Replies
from muster.rpc.messages import Watched
from muster.rpc.requests import ResolveToken
from muster.server.authority import GRANTING, Pass
from muster.server.server import Server
from muster.text.duration import SECOND

MAX_FOLLOWED_SECRETS = 1_000
_PATIENCE = 4 * SECOND
_GRANTING = (*GRANTING, Allocation)


class Door(ABC):
    @property
    @abstractmethod
    def is_closed(self) -> bool:
        """ACLs are on, in this agent's config or in the leader's."""

    @abstractmethod
    def at_hand(self, secret: str) -> Pass | None:
        """Without asking another agent. It may have expired."""

    @abstractmethod
    async def pass_of(self, secret: str) -> Pass | None:
        """None if the secret is not valid. It may have expired. Raises CallError if nobody can tell."""

    @abstractmethod
    def watching(self, secret: str, held: Pass, on_doubt: Callable[[], None]) -> AbstractContextManager[None]:
        """`on_doubt` is called whenever `at_hand` may have changed."""


class ServerDoor(Door):
    def __init__(self, server: Server) -> None:
        self._server, self._authority = server, server.authority

    @property
    def is_closed(self) -> bool:
        return self._authority.is_closed

    def at_hand(self, secret: str) -> Pass | None:
        return self._authority.pass_of(secret)

    async def pass_of(self, secret: str) -> Pass | None:
        if (held := self.at_hand(secret)) or self._server.leads:
            return held
        if self._server.liaison.is_connected:  # The token may be newer than this copy of the state.
            if await _ask(self._server.liaison, secret) is None:
                return None
            await self._server.wait(_GRANTING, lambda: self.at_hand(secret) is not None, _PATIENCE)
            if held := self.at_hand(secret):
                return held
            raise CallError(503, "This server has not heard of the token yet, and is catching up")
        if not self._server.replica.has_cluster:
            raise CallError(503, f"This server has no state yet: {self._server.stale_reason}")
        return None

    def watching(self, secret: str, held: Pass, on_doubt: Callable[[], None]) -> AbstractContextManager[None]:
        return self._authority.watching(held.standing.accessor_id, on_doubt)


class _Followed:
    def __init__(self, node: LocalNode, secret: str, held: Pass) -> None:
        self._feed = node.feed
        self._watched: Watched = (Bearer(secret), StandingQuery())
        self._alarm = Alarm(self._take_news)
        self.held: Pass | None = held
        self.watchers: dict[Callable[[], None], None] = {}
        self._feed.add_reader(self._watched, self._alarm)

    def drop(self) -> None:
        self._feed.remove_reader(self._watched, self._alarm)

    def _take_news(self) -> None:
        found = next(iter(self._feed.answer(self._watched) or ()), None)
        self.held = Pass.of(found) if isinstance(found, Standing) else None
        for on_doubt in list(self.watchers):
            on_doubt()


class NodeDoor(Door):
    def __init__(self, node: LocalNode, *, has_acls: bool) -> None:
        self._node, self._has_acls = node, has_acls
        self._followed: OrderedDict[str, _Followed] = OrderedDict()  # By digest, the least recent first.

    @property
    def is_closed(self) -> bool:
        return self._has_acls or self._node.cluster_has_acls

    def at_hand(self, secret: str) -> Pass | None:
        if (followed := self._followed.get(digest := digest_of(secret))) is None:
            return None
        self._followed.move_to_end(digest)
        return followed.held

    async def pass_of(self, secret: str) -> Pass | None:
        digest = digest_of(secret)
        if digest not in self._followed:
            # Asked once before it is followed, so that made-up secrets push out no real one.
            if (held := await _ask(self._node, secret)) is None:
                return None
            if digest not in self._followed:
                self._make_room()
                self._followed[digest] = _Followed(self._node, secret, held)
        return self.at_hand(secret)

    @contextmanager
    def watching(self, secret: str, held: Pass, on_doubt: Callable[[], None]) -> Iterator[None]:
        if (followed := self._followed.get(digest := digest_of(secret))) is None:
            followed = self._followed[digest] = _Followed(self._node, secret, held)
        followed.watchers[on_doubt] = None
        try:
            yield
        finally:
            del followed.watchers[on_doubt]

    def _make_room(self) -> None:
        idle = [digest for digest, each in self._followed.items() if not each.watchers]
        ended = [digest for digest in idle if self._followed[digest].held is None]
        for digest in ended or idle[: max(len(self._followed) + 1 - MAX_FOLLOWED_SECRETS, 0)]:
            self._followed.pop(digest).drop()


class _Path(Protocol):
    def call_server(self, request: ResolveToken) -> Replies: ...


async def _ask(path: _Path, secret: str) -> Pass | None:
    with suppress(TimeoutError):
        async with (
            timeout_without_lag(_PATIENCE),
            aclosing(path.call_server(ResolveToken(secret))) as replies,
        ):
            found = await anext(replies, None)
            return Pass.of(found) if isinstance(found, Standing) else None
    raise CallError(503, "No server has said whether the token is valid")
