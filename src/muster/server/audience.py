"""Finds the nodes that a commit concerns, without going through the others."""

from collections.abc import Iterable, KeysView
from typing import Generic, TypeVar

from muster.state.answers import Trigger

Listener = TypeVar("Listener")


class Audience(Generic[Listener]):
    def __init__(self) -> None:
        self._by_trigger: dict[Trigger, dict[Listener, None]] = {}
        self.owed: dict[Listener, None] = {}  # Those whose answers had to wait. Any commit concerns them.

    def __bool__(self) -> bool:
        return bool(self._by_trigger)

    def move(self, listener: Listener, old: KeysView[Trigger], new: KeysView[Trigger]) -> None:
        for trigger in old - new:
            del self._by_trigger[trigger][listener]
            if not self._by_trigger[trigger]:
                del self._by_trigger[trigger]
        for trigger in new - old:
            self._by_trigger.setdefault(trigger, {})[listener] = None

    def concerned_by(self, triggers: Iterable[Trigger]) -> dict[Listener, list[Trigger]]:
        """Each with those of the triggers that it listens for."""
        found: dict[Listener, list[Trigger]] = {listener: [] for listener in self.owed}
        for trigger in triggers:
            for listener in self._by_trigger.get(trigger, ()):
                found.setdefault(listener, []).append(trigger)
        return found
