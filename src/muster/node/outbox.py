"""Sends each allocation's latest report until the server has acknowledged it."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from muster.model.report import Report
from muster.node.report_delays import ReportDelays
from muster.rpc.link import Link
from muster.rpc.messages import Reports


class Outbox:
    def __init__(self, steady: Callable[[], int]) -> None:
        self.incarnation = 0
        self.delays = ReportDelays(steady)
        self.link: Link | None = None
        self.cut_off_since: int | None = None  # When a server was last heard, while none can be.
        self._sequence = 0
        self._latest: dict[str, Report] = {}
        self._unsent: dict[str, None] = {}
        self._unacknowledged: dict[str, None] = {}
        self._overdue: set[str] = set()

    def put(self, report: Report) -> None:
        """Reports that are put before the loop's next turn go out in one message."""
        self._sequence += 1
        key = report.allocation_id
        self._latest[key] = replace(report, incarnation=self.incarnation, sequence=self._sequence)
        self.delays.note_change(key, self._sequence)
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self.flush)
        self._unsent[key] = self._unacknowledged[key] = None
        self._overdue.discard(key)

    def drop(self, allocation_id: str) -> None:
        for holder in (self._latest, self._unsent, self._unacknowledged):
            holder.pop(allocation_id, None)
        self.delays.drop(allocation_id)

    def complete_set(self) -> list[Report]:
        for report in list(self._latest.values()):
            if report.incarnation != self.incarnation:
                self.put(report)
        return list(self._latest.values())

    def flush(self) -> None:
        if self._unsent and self.link:
            self.link.send(Reports([self._latest[key] for key in self._unsent]))
        self._unsent = {}

    def send_unacknowledged(self, *, only_overdue: bool) -> None:
        """A report is overdue when it has gone unanswered from one call to the next."""
        self._unsent |= {
            key: None for key in self._unacknowledged if key in self._overdue or not only_overdue
        }
        self._overdue = set(self._unacknowledged)
        self.flush()

    def acknowledge(self, sequences: dict[str, int]) -> list[Report]:
        """The latest reports that the server now has. An earlier one is of no interest any more."""
        for key, sequence in sequences.items():
            self.delays.note_shown(key, sequence)
        reports = [
            report
            for key, sequence in sequences.items()
            if key in self._unacknowledged and (report := self._latest[key]).sequence == sequence
        ]
        for report in reports:
            del self._unacknowledged[report.allocation_id]
        return reports
