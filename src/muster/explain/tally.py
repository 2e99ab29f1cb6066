"""A service's findings, counted. Its verdict and summary follow from that alone, on every route."""

from collections import Counter
from typing import Any, Literal, get_args

from muster.explain.finding import CAUSES, Finding
from muster.model.instance import InstanceState, ServiceKey
from muster.text.counting import counted

Verdict = Literal["healthy", "degraded", "down", "starting", "absent"]

_STATES = (*get_args(InstanceState), "missing")
_NOTES_IN_A_SUMMARY = 2


class Tally:
    __slots__ = ("causes", "job_ids", "listed", "notes", "states", "tags")

    def __init__(self) -> None:
        self.states = Counter[str]()
        self.causes = Counter[str]()
        self.listed = 0
        self.tags: set[str] = set()
        self.job_ids: set[str] = set()
        self.notes: set[str] = set()

    def add(self, finding: Finding) -> None:
        if finding.job_id:
            self.job_ids.add(finding.job_id)
        if not (count := finding.count_of_instances):
            self.notes.add(finding.account.reason)
            return
        self.states[finding.state] += count
        self.causes[finding.account.cause] += count
        if instance := finding.instance:
            self.listed += instance.is_listed
            self.tags.update(instance.entry.tags)

    def merge(self, other: "Tally") -> None:
        self.states.update(other.states)
        self.causes.update(other.causes)
        self.listed += other.listed
        self.tags |= other.tags
        self.job_ids |= other.job_ids
        self.notes |= other.notes

    @property
    def verdict(self) -> Verdict:
        outlooks = {CAUSES[cause].outlook for cause in self.causes}
        if "broken" in outlooks:
            return "degraded" if self.listed else "down"
        if "coming" in outlooks:
            return "starting"
        return "healthy" if self.listed else "absent"

    @property
    def summary(self) -> str:
        total = self.states.total()
        if not total:
            head = "It has no instances"
        elif not self.listed:
            head = "No instance is listed"
        elif self.listed == total:
            head = f"{counted(total, 'instance is', 'instances are')} listed"
        else:
            head = f"{self.listed:,} of {total:,} instances {'is' if self.listed == 1 else 'are'} listed"
        troubles = ", ".join(
            f"{self.causes[cause]:,} {meaning.phrase}"
            for cause, meaning in CAUSES.items()
            if cause in self.causes and cause != "ready"
        )
        notes = sorted(self.notes)[:_NOTES_IN_A_SUMMARY]
        return " ".join([f"{head}: {troubles}." if troubles else f"{head}.", *notes])

    def to_wire(self, key: ServiceKey) -> dict[str, Any]:
        return {
            "Namespace": key[0],
            "Name": key[1],
            "Verdict": self.verdict,
            "Summary": self.summary,
            "JobIDs": sorted(self.job_ids),
            "Tags": sorted(self.tags),
            "Listed": self.listed,
            "Counts": {state: self.states[state] for state in _STATES},
        }
