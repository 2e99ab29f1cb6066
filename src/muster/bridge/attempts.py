"""Spaces out the writes that do not help: those that Consul refuses, or takes and then does not show."""

from collections.abc import Iterator
from typing import NamedTuple

from muster.bridge.comparison import Step
from muster.text.duration import MILLISECOND, MINUTE, SECOND

_FIRST_PAUSE = 100 * MILLISECOND
_LONGEST_AFTER_FAILURE = 15 * SECOND
_LONGEST_AFTER_SUCCESS = 5 * MINUTE  # Each of those is an entry in Consul's log, and may wake its readers.
_SUSPICIOUS_TRIES = 3
_UNSEEN = "Consul takes the write and does not show it: the token may not read it, or something undoes it"


class _Attempt(NamedTuple):
    step: Step
    tries: int
    failure: str
    again_at: int


class Attempts:
    """Forgets a step once a comparison no longer asks for it, so the next repair is made at once."""

    def __init__(self) -> None:
        self._by_node: dict[str, dict[str, _Attempt]] = {}

    def allowed(self, node: str, steps: list[Step], now: int) -> list[Step]:
        """`steps` are all that the node needs."""
        known = self._by_node.pop(node, {})
        kept = {step.key: last for step in steps if (last := known.get(step.key)) and last.step == step}
        if kept:
            self._by_node[node] = kept
        return [step for step in steps if step.key not in kept or kept[step.key].again_at <= now]

    def note(self, step: Step, failure: str, now: int) -> None:
        known = self._by_node.setdefault(step.stand.name, {})
        last = known.get(step.key)
        tries = last.tries + 1 if last and last.step == step else 1
        longest = _LONGEST_AFTER_FAILURE if failure else _LONGEST_AFTER_SUCCESS
        pause = min(_FIRST_PAUSE << min(tries - 1, 20), longest)
        known[step.key] = _Attempt(step, tries, failure, now + pause)

    def due(self, now: int) -> list[str]:
        """The nodes with a step that may be tried again."""
        return [
            node
            for node, known in self._by_node.items()
            if any(each.again_at <= now for each in known.values())
        ]

    def stuck(self) -> Iterator[tuple[Step, str]]:
        for known in self._by_node.values():
            for each in known.values():
                if each.failure or each.tries >= _SUSPICIOUS_TRIES:
                    yield each.step, each.failure or _UNSEEN
