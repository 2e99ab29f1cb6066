"""Decides which findings are to be repaired, and gives the others their outcome."""

from typing import NamedTuple

from muster.doctor.diagnose.casebook import Diagnosis
from muster.doctor.diagnose.finding import Finding, Outcome
from muster.doctor.diagnose.remedy import Restart, removal_count

MAX_REMOVALS_WITHOUT_FORCE = 25
NO_RESTART = Outcome("needs-person", "restart its Nomad client, or give -allow-restart")


class Permits(NamedTuple):
    force: bool = False
    allow_restart: bool = False


def plan_repairs(diagnosis: Diagnosis, permits: Permits) -> list[Finding]:
    """The same findings. Those that are left without an outcome are the plan."""
    findings = [
        each._replace(outcome=each.outcome or _obstacle(each, diagnosis, permits))
        for each in diagnosis.findings
    ]
    removals = sum(removal_count(each.remedy) for each in findings if not each.outcome)
    if removals <= MAX_REMOVALS_WITHOUT_FORCE or permits.force:
        return findings
    refusal = Outcome(
        "refused", f"removing {removals:,} entries needs -force; the limit is {MAX_REMOVALS_WITHOUT_FORCE}"
    )
    return [
        each._replace(outcome=each.outcome or (refusal if removal_count(each.remedy) else None))
        for each in findings
    ]


def _obstacle(finding: Finding, diagnosis: Diagnosis, permits: Permits) -> Outcome | None:
    if finding.remedy is None:
        return Outcome("needs-person", "the doctor has no safe repair for it")
    if isinstance(finding.remedy, Restart) and not permits.allow_restart:
        return NO_RESTART
    return Outcome("refused", diagnosis.veto) if diagnosis.veto else None
