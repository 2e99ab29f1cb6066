"""What every repair has at hand."""

from pathlib import Path
from typing import NamedTuple

from muster.doctor.diagnose.examination import Examination, Observer
from muster.doctor.diagnose.facts import Facts
from muster.doctor.repair.actions import Actions
from muster.doctor.repair.plan import Permits


class Clinic(NamedTuple):
    observer: Observer
    examination: Examination
    actions: Actions
    permits: Permits
    scripts: Path
    verify_seconds: float | None  # None for as long as each kind of repair needs.

    def look(self, not_before: float = 0) -> Facts:
        return Facts(self.observer.look(not_before), self.examination.preflight.layout)
