"""Decides which instances of silent nodes are suspect. Times are those of `Liveness`."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from muster.control.liveness import QUIET, TICK, Liveness
from muster.control.reach import Reach
from muster.model.moment import Moment
from muster.model.silence import Miss, Outcome, Silence
from muster.state.changes import Changes
from muster.state.state import State
from muster.text.duration import MILLISECOND, SECOND

INTERVAL = SECOND
# TCP sends a lost first packet again after a second, so losing one makes nothing suspect.
TIMEOUT = 1400 * MILLISECOND
_FEWEST_FOR_DOUBT = 3


class Round(NamedTuple):
    """One attempt at each of a node's endpoints."""

    node_id: str
    start: int
    endpoints: list[str]


class _Case(Struct):
    last_silent: int
    unanswered: dict[str, Miss]
    next_round: int = 0
    round: Round | None = None  # While it is under way.
    shows_life: bool = False  # In its last round something answered, or refused.


class Vigil:
    def __init__(self, state: State, reach: Reach) -> None:
        """What was suspect before the server started stays so, until it answers or its node is heard."""
        self._reach = reach
        self._cases = {each.node_id: _Case(0, each.unanswered) for each in state.silences}
        self.silent: set[str] = set()
        self._now = 0
        self._last_doubt = -1

    @property
    def doubts_itself(self) -> bool:
        return self._last_doubt == self._now

    def observe(self, liveness: Liveness) -> None:
        now = self._now = liveness.now
        silent = self.silent = liveness.silent()
        for node_id in sorted(silent - self._cases.keys()):
            self._cases[node_id] = _Case(now, {})
        # Nodes that are cut off together fall silent and time out one by one. By the time that the first
        # has, all are late, so each counts from then on, until it shows life.
        lifeless = sum(node_id not in silent for node_id in liveness.late())
        for node_id, case in list(self._cases.items()):
            if node_id in silent:
                case.last_silent = now
                is_waited_for = case.round is not None and now - case.round.start >= 2 * TICK
                lifeless += is_waited_for or not case.shows_life
            elif not case.unanswered or now - case.last_silent > QUIET:
                # Not sooner, since an agent that wakes up sends a heartbeat before it finds its task dead.
                del self._cases[node_id]
        if lifeless >= _FEWEST_FOR_DOUBT and 2 * lifeless > len(liveness):
            self._last_doubt = now

    def rounds(self) -> Iterator[Round]:
        """Those that are due, the longest overdue first. The caller may stop early, and `finish`es each."""
        due = [
            (c.next_round, key) for key, c in self._cases.items() if not c.round and c.next_round <= self._now
        ]
        for _, node_id in sorted(due):
            case = self._cases[node_id]
            reached = self._reach.on(node_id) if case.last_silent == self._now else []
            case.round = Round(node_id, self._now, list(dict.fromkeys([*reached, *case.unanswered])))
            case.next_round = self._now + INTERVAL
            yield case.round

    def finish(self, ended: Round, outcomes: Mapping[str, Outcome]) -> None:
        """After `observe`, so that the nodes that fell silent meanwhile are counted."""
        case = self._cases.get(ended.node_id)
        if case is None or case.round is not ended:
            return
        case.round = None
        case.shows_life = any(outcome in ("answered", "refused") for outcome in outcomes.values())
        # A round that overlaps a time of doubt may have failed for the server's own trouble.
        may_accuse = case.last_silent == self._now and ended.start > self._last_doubt
        unanswered = {each: miss for each, miss in case.unanswered.items() if outcomes[each] != "answered"}
        for endpoint, outcome in outcomes.items():
            if may_accuse and outcome in ("refused", "timed out"):
                unanswered.setdefault(endpoint, outcome)
        case.unanswered = unanswered

    def unrecorded(self, state: State) -> list[str]:
        """The nodes whose Silence is not as it should be, and first those that bear on the catalog."""
        found = {
            each.node_id: bool(each.unanswered) for each in state.silences if each.key not in self._cases
        }
        for node_id, case in self._cases.items():
            known = state.silences.get(node_id)
            if known is None or known.unanswered != case.unanswered:
                found[node_id] = bool(known or case.unanswered)
        return sorted(found, key=found.__getitem__, reverse=True)

    def record(self, state: State, _moment: Moment, node_id: str) -> Changes:
        case, node, known = self._cases.get(node_id), state.nodes.get(node_id), state.silences.get(node_id)
        if case is None or node is None or node.status == "down":
            return Changes(delete=[known] if known else [])
        silence = Silence(node_id=node_id, unanswered=case.unanswered)
        return Changes([] if silence == known else [silence])
