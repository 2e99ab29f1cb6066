"""Patience and the hourly ration, on a clock of the test's own."""

from itertools import cycle

import pytest

from muster.doctor.diagnose import casebook, causes
from muster.doctor.diagnose.examination import Examination
from muster.doctor.diagnose.facts import Facts, Layout
from muster.doctor.diagnose.finding import Doubt, Finding, Outcome
from muster.doctor.diagnose.judge import judge
from muster.doctor.diagnose.remedy import Deregister
from muster.doctor.diagnose.scope import Scope
from muster.doctor.diagnose.source import UnknownError
from muster.doctor.diagnose.subject import ConsulNode
from muster.doctor.watch.ration import Ration

SUBJECT = ConsulNode("dc1", "n1")
ZOMBIE = Finding(SUBJECT, "zombie", "consul", "n1", "", causes.DEAD_NODE, patience=40, mark=1)


class Clock:
    """An observer whose every look takes a second."""

    started = ended = 0

    def look(self, not_before=0):
        self.started = max(self.ended, not_before)
        self.ended = self.started + 1
        return self

    def each(self, function, items):
        return list(map(function, items))


@pytest.fixture
def examine(monkeypatch):
    def run(verdict_at, **scope):
        clock = Clock()
        monkeypatch.setattr(casebook, "judge", lambda *_: verdict_at(clock.started))
        monkeypatch.setattr(Examination, "survey", lambda _: [SUBJECT])
        diagnosis = Examination(clock, Scope(**scope), print).run()
        return diagnosis.findings, diagnosis.blind, clock.started

    return run


def test_a_finding_is_seen_twice_with_its_whole_patience_between(examine):
    assert examine(lambda _: ZOMBIE) == ([ZOMBIE], [], 41)
    assert examine(lambda _: ZOMBIE, settle_seconds=0) == ([ZOMBIE], [], 1)
    assert examine(lambda now: ZOMBIE if now < 41 else None) == ([], [], 41)


def test_what_passes_ends_the_wait(examine):
    assert examine(lambda _: None) == ([], [], 0)
    assert examine(lambda now: ZOMBIE if now < 2 else None) == ([], [], 2)
    assert examine(lambda now: Doubt("time-out") if now < 2 else None) == ([], [], 2)


def test_another_fault_or_an_error_starts_the_patience_again(examine):
    later = ZOMBIE._replace(mark=2)
    assert examine(lambda now: ZOMBIE if now < 41 else later) == ([later], [], 82)
    assert examine(lambda now: Doubt("time-out") if now == 2 else ZOMBIE) == ([ZOMBIE], [], 46)


def test_what_never_settles_is_blind(examine):
    assert examine(lambda _: Doubt("time-out"))[:2] == ([], ["time-out (about Consul's node n1)"])
    marks = cycle([1, 2])
    findings, [line], _ = examine(lambda _: ZOMBIE._replace(mark=next(marks)))
    assert (findings, "different at every look" in line) == ([], True)


def test_the_ration_counts_entries_over_a_sliding_hour():
    three = ZOMBIE._replace(remedy=Deregister("dc1", "n1", "force-leave", ("a", "b", "c")))
    ration = Ration(5, earlier=[-3000])
    assert ration.grant(three, 0).outcome is None
    assert ration.grant(three, 599).outcome.result == "refused"
    assert [ration.left(now) for now in (599, 600, 3599, 3600)] == [1, 2, 2, 5]


def test_a_repair_that_did_not_hold_rests_for_an_hour():
    ration, returned = Ration(5, []), Outcome("returned", "")
    ration.note(ZOMBIE._replace(outcome=Outcome("repaired", "")), 0)
    assert ration.recall(ZOMBIE, 1).outcome is None
    ration.note(ZOMBIE._replace(outcome=returned), 0)
    assert [ration.recall(ZOMBIE, now).outcome for now in (3599, 3600)] == [returned, None]


def test_a_case_that_is_carried_into_an_outage_becomes_a_doubt():
    """After a failed preflight, -watch knows of no region or datacenter."""
    nowhere = Facts(Clock(), Layout())
    assert isinstance(judge(nowhere, SUBJECT), Doubt)
    with pytest.raises(UnknownError):
        nowhere.find_allocation("any")
