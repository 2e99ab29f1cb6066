"""A record of who asked for each change, and how it ended."""

from typing import Protocol

from msgspec import Struct


class Deed(Struct, frozen=True, kw_only=True):
    face: str
    method: str
    path: str  # Without the query, which may hold a token.
    namespace: str
    client: str
    accessor_id: str  # Empty if the token was not valid, or was not looked at.
    workload: str = ""
    # These two are known only when it has ended.
    only_reads: bool = False
    record: str = ""  # What it was about, where the path does not say.


class Audit(Protocol):
    def received(self, deed: Deed) -> str:
        """Before anything is changed. Gives an id for `ended`. Raises HttpError, and then nothing is done."""

    def ended(self, entry_id: str, deed: Deed, status: int) -> None:
        """The status is 0 if the client left first."""


class NoAudit:
    def received(self, deed: Deed) -> str:
        return ""

    def ended(self, entry_id: str, deed: Deed, status: int) -> None:
        """Nothing is kept."""
