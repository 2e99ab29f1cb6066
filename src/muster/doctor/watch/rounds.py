"""Surveys for ever. Suspects are carried from round to round, so a slow one holds up no other."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from muster.doctor.diagnose.casebook import Diagnosis
from muster.doctor.diagnose.examination import Examination
from muster.doctor.observe.peers import Peers
from muster.doctor.repair.clinic import Clinic
from muster.doctor.repair.plan import plan_repairs
from muster.doctor.repair.treatment import treat
from muster.doctor.report import as_json
from muster.doctor.watch.alarm import Alarm
from muster.doctor.watch.metrics import Metrics
from muster.doctor.watch.ration import Ration

_MIN_REST_SECONDS = 3
_REST_FACTOR = 9  # A busy cluster rings all the time, and is still surveyed for only a tenth of it.


class Rounds:
    def __init__(
        self, peers: Peers, examination: Examination, metrics: Metrics, publish: Callable[[Diagnosis], None]
    ) -> None:
        self._peers, self._examination, self._metrics, self._publish = peers, examination, metrics, publish
        self._alarm = Alarm(peers)
        self._published: object = None

    def run(self, interval_seconds: float, repair: Callable[[Diagnosis], Diagnosis] | None) -> NoReturn:
        while True:
            self._alarm.ringing.clear()
            took = self._examine()
            diagnosis = self._examination.conclude()
            self._metrics.show(diagnosis)
            self._show(repair(diagnosis) if repair else diagnosis)
            next_round = min([time.monotonic() + interval_seconds, *self._examination.casebook.due_times()])
            time.sleep(max(min(_MIN_REST_SECONDS, interval_seconds), _REST_FACTOR * took))
            self._alarm.ringing.wait(max(next_round - time.monotonic(), 0))

    def _examine(self) -> float:
        started, requests = time.monotonic(), self._peers.request_count
        suspects = self._examination.survey()
        took = time.monotonic() - started
        self._alarm.cover(self._examination.preflight)
        self._examination.review(suspects)
        self._metrics.suspects.set(len(self._examination.casebook.due_times()))
        self._metrics.survey_duration.set(took)
        self._metrics.survey_requests.set(self._peers.request_count - requests)
        self._metrics.last_survey.set_to_current_time()
        # A survey that spent its time waiting for an answer was no burden.
        return 0 if self._examination.preflight.gaps else took

    def _show(self, diagnosis: Diagnosis) -> None:
        self._metrics.show(diagnosis)
        # While a suspect waits, a first report of "no drift" would say more than is known.
        is_premature = (
            self._published is None and not diagnosis.exit_code and self._examination.casebook.due_times()
        )
        if not is_premature and (document := as_json(diagnosis)) != self._published:
            self._published = document
            self._publish(diagnosis)


def repair_within(
    ration: Ration, clinic: Clinic, metrics: Metrics, tell: Callable[[str], None], diagnosis: Diagnosis
) -> Diagnosis:
    now = time.time()
    recalled = replace(diagnosis, findings=[ration.recall(each, now) for each in diagnosis.findings])
    planned = [ration.grant(each, now) for each in plan_repairs(recalled, clinic.permits)]
    metrics.repairs_left.set(ration.left(now))
    treated = treat(clinic, planned, tell)
    for before, after in zip(planned, treated, strict=True):
        if after.outcome and not before.outcome:
            metrics.repairs.labels(after.outcome.result).inc()
            ration.note(after, now)
            if not after.is_drift:
                clinic.examination.casebook.forget(after.subject)
    return replace(diagnosis, findings=treated)
