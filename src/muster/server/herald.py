"""Tells the connected nodes what each commit means for them."""

from collections.abc import Mapping, Sequence

from muster.model.allocation import Allocation
from muster.model.node import Node
from muster.server.answering import Answering, tell_audience
from muster.server.audience import Audience
from muster.server.committer import Committer
from muster.server.courier import Courier
from muster.server.session import Session
from muster.state.answers import triggers_in
from muster.state.changes import Changes


class Herald:
    def __init__(self, committer: Committer, sessions: Mapping[str, Session]) -> None:
        self._committer, self._sessions = committer, sessions
        self._courier = Courier()
        self.audience = Audience[Answering]()
        committer.on_committed.append(self._push)

    def _push(self, committed: Sequence[Changes]) -> None:
        news: dict[Session, dict[str, None]] = {}
        placements: dict[Session, dict[str, None]] = {}
        for changes in committed:
            for record in changes.put:
                if isinstance(record, Allocation):
                    session = self._sessions.get(record.node_id)
                    if session and session.is_behind_on(record):
                        # A stop never waits behind a large job's placements.
                        is_new = record.create_index == record.assignment_index and record.is_live
                        (placements if is_new else news).setdefault(session, {})[record.key] = None
                elif isinstance(record, Node):
                    self._send_away_if_purged(record.key)
            for record in changes.delete:
                if isinstance(record, Allocation) and (session := self._sessions.get(record.node_id)):
                    news.setdefault(session, {})[record.key] = None
                elif isinstance(record, Node):
                    self._send_away_if_purged(record.key)
        for session, allocation_ids in news.items():
            session.push_assignments(allocation_ids)
        self._courier.bring(placements)
        if self.audience:
            state, catalog = self._committer.committed, self._committer.catalog
            tell_audience(self.audience, triggers_in(committed, state, catalog))

    def _send_away_if_purged(self, node_id: str) -> None:
        """A node that is purged while it is connected registers again."""
        node, session = self._committer.committed.nodes.get(node_id), self._sessions.get(node_id)
        if session and (node is None or node.status == "down"):
            session.link.close()
