"""Keeps one node told of the answers that it follows, no faster than its connection takes them."""

from collections.abc import Iterable, Iterator

import structlog

from muster.model.access import Reader
from muster.model.identity_query import IdentityQuery
from muster.model.intention import ANY_SERVICE
from muster.model.mesh_query import CallersQuery, LeafQuery, RootsQuery, UpstreamQuery
from muster.model.query import Answer, DirectoryQuery, HostsQuery, NodeQuery, Query
from muster.model.secret_query import StandingQuery
from muster.rpc.link import Link
from muster.rpc.messages import Answers, Watched
from muster.server.audience import Audience
from muster.server.committer import Committer
from muster.server.disclosure import Disclosure, WorkedOut, may_pass_unnoticed, namespace_of
from muster.server.mesh_disclosure import BUSY
from muster.state.answers import Trigger, trigger_of, triggers_of_rights
from muster.state.intentions import callers_trigger

# Together they stay under the limit of one frame. Beyond it, the node would lose its connection for ever.
MAX_BACKLOG_BYTES = 8 << 20
MAX_ANSWER_BYTES = 48 << 20

log = structlog.get_logger()


class Answering:
    def __init__(
        self, link: Link, committer: Committer, disclosure: Disclosure, audience: "Audience[Answering]"
    ) -> None:
        self._link, self._committer, self._disclosure = link, committer, disclosure
        self._audience = audience
        self._is_closed = False
        self._withheld: dict[Watched, None] = {}
        self._told: dict[Watched, Answer | None] = {}
        self._by_trigger: dict[Trigger, list[Watched]] = {}
        self._owed: dict[Watched, None] = {}  # Oldest first.

    def follow(self, queries: list[Watched]) -> None:
        if self._is_closed:  # The queries waited for a commit, and the connection has ended meanwhile.
            return
        self._told = {each: self._told.get(each) for each in queries}
        former, self._by_trigger = self._by_trigger, {}
        for reader, query in self._told:
            for trigger in _triggers(reader, query):
                self._by_trigger.setdefault(trigger, []).append((reader, query))
        self._audience.move(self, former.keys(), self._by_trigger.keys())
        self._withheld = {each: None for each in self._withheld if each in self._told}
        self._owed = {each: None for each, told in self._told.items() if told is None or each in self._owed}
        self.catch_up({})

    def close(self) -> None:
        self.follow([])
        self._is_closed = True

    def push(self, triggers: Iterable[Trigger], worked_out: WorkedOut) -> None:
        self._owed |= {each: None for trigger in triggers for each in self._by_trigger[trigger]}
        self.catch_up(worked_out)

    def try_again(self) -> None:
        """Why an answer was withheld may have passed without a change to what it is made of."""
        if self._withheld or self._owed:
            self._owed |= self._withheld
            self.catch_up({})

    def catch_up(self, worked_out: WorkedOut) -> None:
        if self._owed:
            self._send_owed(worked_out)
        if self._owed:
            self._audience.owed[self] = None
        else:
            self._audience.owed.pop(self, None)

    def _send_owed(self, worked_out: WorkedOut) -> None:
        changed, backlog = [], self._link.backlog
        is_held = self._committer.committed.cluster.is_held
        for watched in [each for each in self._owed if not is_held or _is_told_under_hold(each[1])]:
            if backlog > MAX_BACKLOG_BYTES:
                break
            del self._owed[watched]
            fresh, size = self._disclosure.answer(*watched, worked_out)
            self._withheld.pop(watched, None)
            if may_pass_unnoticed(watched[1], fresh):
                self._withheld[watched] = None
            if fresh and fresh[0] is BUSY:
                self._disclosure.wait_for_ca(self.try_again)
            if size > MAX_ANSWER_BYTES:
                log.warning(
                    "An answer is too large to send to a node", query=str(watched[1])[:200], bytes=size
                )
            elif fresh != self._told[watched]:
                self._told[watched] = fresh
                changed.append((watched, fresh))
                backlog += size
        if changed:
            self._link.send(Answers(changed))


def tell_audience(audience: Audience[Answering], triggers: Iterable[Trigger]) -> None:
    worked_out: WorkedOut = {}
    for answering, its_triggers in audience.concerned_by(triggers).items():
        answering.push(its_triggers, worked_out)


def _triggers(reader: Reader, query: Query) -> Iterator[Trigger]:
    yield trigger_of(namespace_of(reader), query)
    yield from triggers_of_rights(reader, query)
    if isinstance(query, CallersQuery):
        yield callers_trigger(ANY_SERVICE)
    elif isinstance(query, NodeQuery) and query.agent_id:
        yield trigger_of("", HostsQuery())  # Its agent may lose the host, which then no longer names it.


def _is_told_under_hold(query: Query) -> bool:
    """A task may restart when its template sees restored data, or when its identity's key is missing."""
    if isinstance(query, IdentityQuery):
        return not query.held_key_id
    return isinstance(query, DirectoryQuery | StandingQuery | UpstreamQuery | RootsQuery | LeafQuery)
