"""Prometheus metrics."""

from collections import Counter as Tally
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, start_http_server

from muster.doctor.diagnose.casebook import Diagnosis
from muster.doctor.diagnose.finding import Kind, Result


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._findings = self._gauge("findings", "Findings that stand.", "kind", "provider")
        self._taking_traffic = self._gauge("zombies_taking_traffic", "Zombies that a catalog hands out.")
        self._blind = self._gauge("blind", "Reasons why something could not be told.")
        self.suspects = self._gauge("suspects", "Suspects that wait for another look.")
        self.last_survey = self._gauge("last_survey_timestamp_seconds", "When the latest survey ended.")
        self.survey_duration = self._gauge("survey_duration_seconds", "How long the latest survey took.")
        self.survey_requests = self._gauge("survey_requests", "How many requests the latest survey made.")
        self.repairs_left = self._gauge("repairs_left", "What is left of -max-repairs for this hour.")
        self.repairs = Counter(
            "muster_doctor_repairs", "Repairs, by outcome.", ["outcome"], registry=self._registry
        )
        for result in get_args(Result):
            self.repairs.labels(result)

    def serve(self, host: str, port: int) -> int:
        """Returns the port, or raises OSError."""
        server, _ = start_http_server(port, host, self._registry)
        return server.server_port

    def show(self, diagnosis: Diagnosis) -> None:
        standing = [each for each in diagnosis.findings if each.is_drift or each.kind == "unverified"]
        counts = Tally((each.kind, each.provider) for each in standing)
        for kind in get_args(Kind):
            for provider in ("nomad", "consul"):
                self._findings.labels(kind, provider).set(counts[kind, provider])
        self._taking_traffic.set(sum(each.kind == "zombie" and each.takes_traffic for each in standing))
        self._blind.set(len(diagnosis.blind))

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"muster_doctor_{name}", meaning, labels, registry=self._registry)
