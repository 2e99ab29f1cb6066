"""Limits what an unattended doctor may do in an hour."""

from muster.doctor.diagnose.finding import Finding, Outcome
from muster.doctor.diagnose.remedy import removal_count
from muster.doctor.diagnose.subject import Subject

HOUR_SECONDS = 3600


class Ration:
    """Times are seconds on any one clock."""

    def __init__(self, per_hour: int, earlier: list[float]) -> None:
        self._per_hour = per_hour
        self._spent_at = earlier
        self._setbacks: dict[Subject, tuple[float, Outcome]] = {}

    def left(self, now: float) -> int:
        self._spent_at = [each for each in self._spent_at if now - each < HOUR_SECONDS]
        return max(self._per_hour - len(self._spent_at), 0)

    def recall(self, finding: Finding, now: float) -> Finding:
        """A repair that did not work is not tried again for an hour, or it would use up the ration."""
        self._setbacks = {key: each for key, each in self._setbacks.items() if now - each[0] < HOUR_SECONDS}
        setback = self._setbacks.get(finding.subject)
        return finding._replace(outcome=finding.outcome or setback[1]) if setback else finding

    def grant(self, finding: Finding, now: float) -> Finding:
        if finding.outcome:
            return finding
        cost = max(removal_count(finding.remedy), 1)
        if cost > self.left(now):
            return finding._replace(
                outcome=Outcome("refused", f"-max-repairs allows {self._per_hour} in an hour")
            )
        self._spent_at += [now] * cost
        return finding

    def note(self, treated: Finding, now: float) -> None:
        if treated.outcome and treated.outcome.result in ("failed", "returned", "needs-person"):
            self._setbacks[treated.subject] = (now, treated.outcome)
