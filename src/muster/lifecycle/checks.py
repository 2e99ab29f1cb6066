"""Which checks run, how a probe moves a check's status, and when that restarts a task."""

from msgspec.structs import replace

from muster.catalog.declared import Declared, declared_services
from muster.lifecycle.circumstances import Circumstances
from muster.lifecycle.observations import Probed
from muster.lifecycle.run import AllocationRun, CheckRun
from muster.lifecycle.tasks import ask_to_restart
from muster.model.job import Group
from muster.model.report import CheckResult, CheckStatus
from muster.model.service import Check
from muster.text.decoding import encodable
from muster.text.duration import MILLISECOND, SECOND

MAX_OUTPUT_CHARACTERS = 4096


def live_checks(run: AllocationRun, *groups: Group) -> dict[str, tuple[Declared, Check]]:
    """By id, the checks whose tasks are up. For a check that two versions share, the first one counts."""
    found: dict[str, tuple[Declared, Check]] = {}
    for group in groups:
        for declared in declared_services(group):
            unfinished = [run.tasks[name] for name in declared.tasks if run.tasks[name].phase != "dead"]
            if unfinished and all(task.is_up for task in unfinished):
                for check_id, check in declared.checks.items():
                    found.setdefault(check_id, (declared, check))
    return found


def follow_tasks_and_version(run: AllocationRun, now: Circumstances) -> None:
    """Keep a result only for live checks, and move to the assigned version once that leaves no gap."""
    assigned = live_checks(run, now.groups[run.assignment.job_index])
    if run.job_index != run.assignment.job_index:
        if all(key in run.checks and _has_verdict(run.checks[key]) for key in assigned):
            run.job_index = run.assignment.job_index
        else:
            assigned |= live_checks(run, now.groups[run.job_index])
    run.checks = {key: run.checks.get(key) or _begin(check, now) for key, (_, check) in assigned.items()}


def note_probe(run: AllocationRun, probe: Probed, now: Circumstances) -> None:
    in_force = live_checks(run, now.groups[run.job_index])
    live = live_checks(run, now.groups[run.assignment.job_index]) | in_force
    if probe.check_id not in live or probe.check_id not in run.checks:
        return
    declared, check = live[probe.check_id]
    state = judge_probe(run.checks[probe.check_id], check, probe, now.wall)
    policy = check.check_restart
    if policy and policy.limit and probe.check_id in in_force and now.steady >= state.since + policy.grace:
        status = state.result.status
        is_unhealthy = status == "critical" or (status == "warning" and not policy.ignore_warnings)
        state = replace(state, unhealthy_since=(state.unhealthy_since or now.steady) if is_unhealthy else 0)
        # By time and not by count, so that the quick first retries cannot use up the limit.
        if is_unhealthy and now.steady - state.unhealthy_since >= check.interval * (policy.limit - 1):
            reason = f'healthcheck: check "{check.name}" unhealthy: {state.result.output[:200].strip()}'
            culprit = declared.owner or check.task_name
            for name in [culprit] if culprit else declared.tasks:
                ask_to_restart(run.tasks[name], reason, now, is_to_blame=True)
    run.checks[probe.check_id] = state


def next_probe_delay(check: Check, state: CheckRun, steady: int) -> int:
    """Until its first success a check is retried quickly, and less so the longer its task takes."""
    if state.result.has_passed or state.successes:
        return check.interval
    shortest = 100 * MILLISECOND if check.type == "script" else 5 * MILLISECOND
    return min(check.interval, SECOND, max(shortest, (steady - state.since) // 8))


def _begin(check: Check, now: Circumstances) -> CheckRun:
    initial: dict[str, CheckStatus] = {"passing": "passing", "warning": "warning", "critical": "critical"}
    status = initial.get(check.initial_status, "pending")
    result = CheckResult(status=status, has_passed=status in ("passing", "warning"), time=now.wall)
    return CheckRun(result=result, since=now.steady)


def _has_verdict(state: CheckRun) -> bool:
    return state.result.has_passed or state.failures > 0


def judge_probe(state: CheckRun, check: Check, probe: Probed, wall: int) -> CheckRun:
    old = state.result
    to_pass, to_fail = max(check.success_before_passing, 1), max(check.failures_before_critical, 1)
    status = old.status
    if probe.status == "critical":
        successes, failures = 0, min(state.failures + 1, to_fail)
        if failures == to_fail or not old.has_passed:
            status = "critical"
        elif 0 < check.failures_before_warning <= failures and status == "passing":
            status = "warning"
    else:
        successes, failures = min(state.successes + 1, to_pass), 0
        if successes == to_pass:
            status = probe.status
    result = replace(
        old,
        status=status,
        has_passed=old.has_passed or status in ("passing", "warning"),
        output=encodable(probe.output[:MAX_OUTPUT_CHARACTERS]),
        status_code=probe.status_code,
    )
    if result != old:
        result = replace(result, time=wall)
    return replace(state, result=result, successes=successes, failures=failures)
