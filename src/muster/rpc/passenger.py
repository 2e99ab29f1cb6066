"""An agent's own reports, which share whatever connection it has with the leader."""

from collections.abc import Callable
from typing import Protocol

from muster.model.outside import AgentNews, AgentReport


class Passenger(Protocol):
    def name(self, agent_id: str) -> None: ...

    def greet(self, incarnation: int) -> AgentReport: ...

    def connect(self, send: Callable[[AgentReport], None] | None) -> None: ...

    def take(self, news: AgentNews) -> None: ...
