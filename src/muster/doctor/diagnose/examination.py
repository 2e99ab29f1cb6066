"""The course of a diagnosis: preflight, one survey, and then looks at the suspects until each is decided."""

import math
from collections.abc import Callable
from typing import Protocol

from muster.doctor.diagnose.casebook import Casebook, Diagnosis
from muster.doctor.diagnose.facts import Facts
from muster.doctor.diagnose.ids import is_musters
from muster.doctor.diagnose.preflight import Preflight, run_preflight
from muster.doctor.diagnose.scope import Scope
from muster.doctor.diagnose.screen import Screen
from muster.doctor.diagnose.source import Source
from muster.doctor.diagnose.subject import Subject
from muster.doctor.diagnose.survey import take_survey
from muster.model.entry import SERF_CHECK
from muster.text.counting import counted

_SHOWN_SUSPECTS = 20
_MAX_PAUSE_SECONDS = 30


class Observer(Protocol):
    def look(self, not_before: float = 0) -> Source:
        """Waits until then, on the looks' own clock."""


class Examination:
    def __init__(self, observer: Observer, scope: Scope, tell: Callable[[str], None]) -> None:
        self._observer, self.scope, self._tell = observer, scope, tell
        self._gaps: list[str] = []
        self._failures: list[tuple[str, str]] = []
        self.casebook = Casebook(scope)
        self.preflight = Preflight()
        self.remarks: list[str] = []  # What the latest survey covered, in words.
        self.consul_node_count = 0  # Of the largest datacenter.

    def run(self) -> Diagnosis:
        latest = self.review(self.survey())
        if (seconds := math.ceil(max(self.casebook.due_times(), default=latest) - latest)) > 0:
            self._tell(
                f"Looking again for up to {seconds} s, in case it passes by itself (-settle sets this)."
            )
        pause = 1
        while due := self.casebook.due_times():
            # Early looks let a cluster that is merely busy go home early.
            latest = self.review([], not_before=min(latest + pause, max(due)))
            pause = min(2 * pause, _MAX_PAUSE_SECONDS)
        return self.conclude()

    def survey(self) -> list[Subject]:
        source = self._observer.look()
        before = self.preflight
        self.preflight = preflight = run_preflight(source, self.scope)
        if preflight.remarks != before.remarks:
            for remark in preflight.remarks:
                self._tell(remark)
        survey = take_survey(Facts(source, preflight.layout), self.scope, preflight)
        screen = Screen(survey, self.scope, audits_consul=bool(preflight.layout.datacenters))
        suspects = screen.suspects()
        self._gaps = preflight.gaps + survey.gaps
        self._failures = survey.failures + screen.failures
        catalogs = survey.catalogs.values()
        self.consul_node_count = max(
            (sum(check.check_id == SERF_CHECK for check in each.checks) for each in catalogs), default=0
        )
        self.remarks = list(preflight.remarks)
        if preflight.regions:
            in_consul = [entry for each in catalogs for entry in each.entries]
            musters = sum(is_musters(each.service_id) for each in in_consul)
            entries = sum(map(len, survey.nomad_entries.values())) + len(in_consul) - musters
            allocations = counted(len(survey.workloads), "allocation")
            tally = [f"Read {allocations} and {counted(entries, 'entry', 'entries')}."]
            if musters:
                tally.append(f"Left alone: {counted(musters, 'entry', 'entries')} that Muster has published.")
            if screen.passed_over:
                tally.append(f"Not examined: {screen.passed_over:,} in Consul, of other jobs or of none.")
            self.remarks += tally
            for line in () if before.regions else tally:
                self._tell(line)
        return suspects

    def review(self, suspects: list[Subject], not_before: float = 0) -> float:
        """Returns when the look ended."""
        source = self._observer.look(not_before)
        new = self.casebook.review(Facts(source, self.preflight.layout), suspects)
        for each in new[:_SHOWN_SUSPECTS]:
            self._tell(f"Suspect: {each.kind} {each.service_name} on {each.node}".replace("  ", " "))
        if len(new) > _SHOWN_SUSPECTS:
            self._tell(f"... and {len(new) - _SHOWN_SUSPECTS:,} more.")
        return source.ended

    def conclude(self) -> Diagnosis:
        return self.casebook.conclude(self._gaps, self._failures)
