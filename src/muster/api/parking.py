"""Bounds the blocking queries that wait on one agent, so that one client cannot take every place."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from muster.api.messages import HttpError, Request
from muster.model.token import ANONYMOUS_ACCESSOR
from muster.server.authority import Pass


class Parking:
    def __init__(self, limit: int = 0, limit_per_client: int = 0) -> None:
        """A limit of 0 is none."""
        self._limit, self._limit_per_client = limit, limit_per_client
        self._by_client = Counter[str]()
        self._total = 0

    @contextmanager
    def place_for(self, request: Request, held: Pass | None) -> Iterator[None]:
        """A client is a token, or else an address. Raises HttpError."""
        accessor_id = held.standing.accessor_id if held else ANONYMOUS_ACCESSOR
        client = request.client if accessor_id == ANONYMOUS_ACCESSOR else accessor_id
        for count, limit, who, key in (
            (self._by_client[client], self._limit_per_client, "This client has", "_per_client"),
            (self._total, self._limit, "This agent has", ""),
        ):
            if 0 < limit <= count:
                raise HttpError(429, f"{who} {limit} blocking queries open (limits.max_parked_queries{key})")
        self._by_client[client] += 1
        self._total += 1
        try:
            yield
        finally:
            self._total -= 1
            self._by_client[client] -= 1
            if not self._by_client[client]:
                del self._by_client[client]
