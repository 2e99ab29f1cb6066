"""Takes the nodes' reports no faster than the server can commit them without holding up its readers."""

import asyncio
from collections.abc import Iterable
from functools import partial
from itertools import islice

from muster.control.allocations import accept_reports
from muster.control.refusal import RefusedError
from muster.model.report import Report
from muster.rpc.link import Link
from muster.rpc.messages import Acknowledgement
from muster.server.committer import Commit, Committer
from muster.server.node_limits import MAX_REPORTS

REPORTS_PER_COMMIT = 120  # More than the scheduler places meanwhile, so that a backlog shrinks.

_Sender = tuple[str, Link]
"""A node's id, and its connection."""


class Intake:
    """A report is a whole state, so of those that wait, only an allocation's latest is kept."""

    def __init__(self, committer: Committer) -> None:
        self._committer = committer
        self._waiting: dict[_Sender, dict[str, Report]] = {}
        self._uncommitted = 0

    def accept(self, sender: _Sender, reports: Iterable[Report]) -> None:
        waiting = self._waiting.setdefault(sender, {})
        for report in reports:
            known = waiting.get(report.allocation_id)
            if known is None or known.order < report.order:
                waiting[report.allocation_id] = report
        if len(waiting) > MAX_REPORTS:
            del self._waiting[sender]
            raise RefusedError(f"a node reports at most {MAX_REPORTS:,} allocations")
        self._go_on()

    def hurry(self, sender: _Sender) -> None:
        """Whatever is decided after this has the sender's reports before it."""
        if waiting := self._waiting.pop(sender, None):
            self._propose(sender, list(waiting.values()))

    def _go_on(self) -> None:
        while self._waiting and (room := REPORTS_PER_COMMIT - self._uncommitted) > 0:
            sender = next(iter(self._waiting))
            waiting = self._waiting.pop(sender)
            reports = [waiting.pop(key) for key in list(islice(waiting, room))]
            if waiting:
                self._waiting[sender] = waiting  # Behind the others.
            self._propose(sender, reports)

    def _propose(self, sender: _Sender, reports: list[Report]) -> None:
        node_id, link = sender

        def acknowledge(done: asyncio.Future[Commit]) -> None:
            self._uncommitted -= len(reports)
            if done.exception() is None:
                link.send(Acknowledgement({report.allocation_id: report.sequence for report in reports}))
            self._go_on()

        done = self._committer.propose(partial(accept_reports, node_id=node_id, reports=reports))
        self._uncommitted += len(reports)
        done.add_done_callback(acknowledge)
