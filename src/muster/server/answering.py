"""Keeps one node told of the answers that it follows, no faster than its connection takes them."""

from typing import NamedTuple

import msgspec
import structlog

from muster.model.query import Answer, DirectoryQuery
from muster.rpc.link import Link
from muster.rpc.messages import Answers, Watched
from muster.server.committer import Committer
from muster.state.answers import Trigger, answer, trigger_of

# Together they stay under the limit of one frame. Beyond it, the node would lose its connection for ever.
MAX_BACKLOG_BYTES = 8 << 20
MAX_ANSWER_BYTES = 48 << 20

log = structlog.get_logger()


class Sized(NamedTuple):
    answer: Answer
    size: int


class Answering:
    def __init__(self, link: Link, committer: Committer) -> None:
        self._link, self._committer = link, committer
        self._told: dict[Watched, Answer | None] = {}
        self._by_trigger: dict[Trigger, list[Watched]] = {}
        self._owed: dict[Watched, None] = {}  # Oldest first.

    def follow(self, queries: list[Watched]) -> None:
        self._told = {each: self._told.get(each) for each in queries}
        self._by_trigger = {}
        for each in self._told:
            self._by_trigger.setdefault(trigger_of(*each), []).append(each)
        self._owed = {each: None for each, told in self._told.items() if told is None or each in self._owed}
        self.catch_up({})

    def push(self, triggers: list[Trigger], worked_out: dict[Watched, Sized]) -> None:
        """`worked_out` is shared by all the nodes that are told of one commit."""
        if self._by_trigger:
            self._owed |= {each: None for trigger in triggers for each in self._by_trigger.get(trigger, ())}
            self.catch_up(worked_out)

    def catch_up(self, worked_out: dict[Watched, Sized]) -> None:
        if not self._owed:
            return
        changed, backlog = [], self._link.backlog
        # A template that saw a restored key, or only the nodes heard so far, would restart its task.
        is_held = self._committer.committed.cluster.is_held
        for watched in [each for each in self._owed if not is_held or isinstance(each[1], DirectoryQuery)]:
            if backlog > MAX_BACKLOG_BYTES:
                break
            del self._owed[watched]
            if watched not in worked_out:
                found = answer(self._committer.committed, self._committer.catalog, *watched)
                worked_out[watched] = Sized(found, len(msgspec.msgpack.encode(found)))
            fresh, size = worked_out[watched]
            if size > MAX_ANSWER_BYTES:
                log.warning("An answer is too large to send to a node", query=str(watched[1]), bytes=size)
            elif fresh != self._told[watched]:
                self._told[watched] = fresh
                changed.append((watched, fresh))
                backlog += size
        if changed:
            self._link.send(Answers(changed))
