"""Under whose token DNS answers."""

from typing import NamedTuple

import structlog

from muster.acl.permissions import EVERYTHING, Permissions
from muster.api.door import Door
from muster.host.runtime import Runtime
from muster.rpc.calls import CallError
from muster.server.authority import Pass
from muster.text.duration import SECOND

_RETRY_INTERVAL = 5 * SECOND

log = structlog.get_logger()


class Clearance(NamedTuple):
    secret: str | None  # None without ACLs.
    may: Permissions
    is_fallback: bool = False  # The anonymous token's, since the configured one is not valid.


OPEN = Clearance(None, EVERYTHING)


class DnsAccess:
    def __init__(self, door: Door, token: str) -> None:
        self._door = door
        self.token = token  # Empty for the anonymous one. A reload sets it.
        self._judged: str | None = None  # The token that `_clearance` is for.
        self._clearance: Clearance | None = None
        self._expiration_time = 0
        self._retry_at = 0  # While it is set, the last attempt found no valid token. By the steady clock.
        self._complained_of = ""

    def is_settled(self, runtime: Runtime) -> bool:
        """Whether the last clearance holds, for as long as the directory's version stays the same."""
        return (
            self._judged is self.token
            and not (self._expiration_time and self._expiration_time <= runtime.wall())
            and not (self._retry_at and self._retry_at <= runtime.steady())
        )

    def upholds(self, clearance: Clearance, runtime: Runtime) -> bool:
        """Another responder may have been given a newer one since."""
        return clearance == self._clearance and self.is_settled(runtime)

    async def clearance(self, runtime: Runtime) -> Clearance:
        """Raises CallError if no server can tell, and nothing is known that still holds."""
        token, door = self.token, self._door
        if not door.is_closed:
            return self._settle(token, OPEN, 0, retry_at=0)
        held = _unexpired(door.at_hand(token), runtime)
        # So that a token that is not valid, or a silent server, does not hold up every query.
        is_waiting = held is None and self._retry_at and self.is_settled(runtime) and self._clearance
        retry_at = self._retry_at if is_waiting else runtime.steady() + _RETRY_INTERVAL
        try:
            if held is None and not is_waiting:
                self._retry_at = retry_at
                held = _unexpired(await door.pass_of(token), runtime)
            if held:
                self._complained_of = ""
                return self._settle(
                    token, Clearance(token, held.may), held.standing.expiration_time, retry_at=0
                )
            if is_waiting and self._clearance and not self._clearance.is_fallback:
                return self._clearance
            self._complain(token)
            self._clearance = None
            anonymous = await door.pass_of("")
        except CallError:
            known = self._clearance
            if known is None or known is OPEN or 0 < self._expiration_time <= runtime.wall():
                self._judged = None
                raise
            return self._settle(token, known, self._expiration_time, retry_at=retry_at)
        assert anonymous, "the anonymous token is always valid"
        return self._settle(token, Clearance("", anonymous.may, is_fallback=True), 0, retry_at=retry_at)

    def _settle(self, token: str, clearance: Clearance, expiration_time: int, *, retry_at: int) -> Clearance:
        self._judged, self._clearance = token, clearance
        self._expiration_time, self._retry_at = expiration_time, retry_at
        return clearance

    def _complain(self, token: str) -> None:
        if token != self._complained_of:
            self._complained_of = token
            log.warning(
                "The token in acl.tokens.dns is unknown or has expired; DNS answers as the anonymous one"
            )


def _unexpired(held: Pass | None, runtime: Runtime) -> Pass | None:
    return held if held and not held.has_expired(runtime.wall()) else None
