"""Follows an evaluation, and then briefly the allocations that it placed."""

import time

from muster.cli.errors import CommandError
from muster.cli.formats import short_id, timestamp
from muster.cli.output import one_line, say, warn
from muster.cli.placement import explain_failures
from muster.client.errors import ClientError, RefusedError
from muster.client.http import Json
from muster.client.nomad import NomadClient
from muster.text.counting import counted

EXIT_NOT_PLACED = 2
FOLLOW_ALLOCATIONS_SECONDS = 5
EARLY_CRASH_SECONDS = 0.5  # A program with a wrong argument does run, for a moment.
_PATIENCE_SECONDS = 2
_FINISHED = ("complete", "failed", "canceled")
_TROUBLE_EVENTS = (
    "Terminated",
    "Driver Failure",
    "Setup Failure",
    "Failed Validation",
    "Killing",
    "Restarting",
)


def follow_evaluation(client: NomadClient, evaluation_id: str, *, verbose: bool, detach: bool = False) -> int:
    """Returns the exit code. What becomes of the allocations is shown, but does not change it."""
    if not evaluation_id:
        return 0
    if detach:
        say(f"Evaluation ID: {evaluation_id}")
        return 0
    name = short_id(evaluation_id, verbose)
    _report(f'Monitoring evaluation "{name}"', heading=True)
    evaluation = _await_scheduler(client, evaluation_id)
    allocations = _wanted(client.get("evaluation", evaluation_id, "allocations"))
    created = [each for each in allocations if each["CreateIndex"] >= evaluation["CreateIndex"]]
    created_ids = {each["ID"] for each in created}
    for allocation in allocations:
        _report(
            f'Allocation "{short_id(allocation["ID"], verbose)}" '
            f"{'created' if allocation['ID'] in created_ids else 'modified'}: "
            f'node "{short_id(allocation["NodeID"], verbose)}", group "{allocation["TaskGroup"]}"'
        )
    if evaluation["Status"] == "failed":
        raise CommandError(f'evaluation "{name}" failed: {evaluation.get("StatusDescription")}')
    finished = f'Evaluation "{name}" finished with status "{evaluation["Status"]}"'
    if failures := evaluation.get("FailedTGAllocs"):
        _report(f"{finished} but failed to place all allocations:", heading=True, color="yellow")
        say(explain_failures(failures, indent="    "), "yellow")
        if blocked := evaluation.get("BlockedEval"):
            _report(f'Evaluation "{short_id(blocked, verbose)}" will place the rest when there is room')
    else:
        _report(finished, heading=True)
    if created:
        try:
            _follow_allocations(client, evaluation_id, created, verbose)
        except ClientError as error:
            warn(f"stopped following the allocations: {error}")
    return EXIT_NOT_PLACED if failures else 0


def _await_scheduler(client: NomadClient, evaluation_id: str) -> Json:
    for evaluation in client.watch("evaluation", evaluation_id, seconds=_PATIENCE_SECONDS):
        if evaluation["Status"] in _FINISHED:
            return evaluation
    _report(f"{_reason_for_delay(client, evaluation)}. Ctrl-C stops watching and cancels nothing")
    return next(each for each in client.watch("evaluation", evaluation_id) if each["Status"] in _FINISHED)


def _reason_for_delay(client: NomadClient, evaluation: Json) -> str:
    try:
        paused = client.get("operator", "scheduler", "configuration")["SchedulerConfig"]["PauseEvalBroker"]
    except RefusedError:
        paused = False  # A token that may run jobs need not be allowed to read this.
    if paused:
        return "Scheduling is paused until: muster operator scheduler set-config -pause-eval-broker=false"
    return f"The evaluation is still {evaluation['Status']}"


def _follow_allocations(client: NomadClient, evaluation_id: str, created: Json, verbose: bool) -> None:
    running: list[Json] = []

    def follow(allocations: list[Json], status: str, seconds: float) -> list[Json]:
        """Report each allocation that leaves `status` or gets into trouble, and return the others."""
        watched = {allocation["ID"]: allocation for allocation in allocations}
        for answer in client.watch("evaluation", evaluation_id, "allocations", seconds=seconds):
            # One that has been stopped, or taken over by a later evaluation, is no longer ours to watch.
            watched = {each["ID"]: each for each in _wanted(answer) if each["ID"] in watched}
            for allocation in list(watched.values()):
                if allocation["ClientStatus"] != status or _is_troubled(allocation):
                    _report_outcome(watched.pop(allocation["ID"]), verbose)
                    if allocation["ClientStatus"] == "running" and not _is_troubled(allocation):
                        running.append(allocation)
            if not watched:
                break
        return list(watched.values())

    if starting := follow(created, "pending", FOLLOW_ALLOCATIONS_SECONDS):
        _report(
            f"{counted(len(starting), 'allocation')} still starting after {FOLLOW_ALLOCATIONS_SECONDS} s:"
        )
        for allocation in starting:
            _report_outcome(allocation, verbose)
    if running:
        follow(running, "running", EARLY_CRASH_SECONDS)


def _wanted(allocations: Json) -> list[Json]:
    return [allocation for allocation in allocations or () if allocation["DesiredStatus"] == "run"]


def _task_states(allocation: Json) -> list[tuple[str, Json]]:
    return sorted((allocation.get("TaskStates") or {}).items())


def _task_is_troubled(state: Json) -> bool:
    return bool(state.get("Failed") or (state.get("Restarts") and state["State"] == "pending"))


def _is_troubled(allocation: Json) -> bool:
    return any(_task_is_troubled(state) for _, state in _task_states(allocation))


def _report_outcome(allocation: Json, verbose: bool) -> None:
    name, status = short_id(allocation["ID"], verbose), allocation["ClientStatus"]
    troubled = _is_troubled(allocation)
    if status in ("running", "complete") and not troubled:
        _report(f'Allocation "{name}" is {status}', color="green")
        return
    summary = "has a failing task" if troubled and status != "failed" else f"is {status}"
    _report(f'Allocation "{name}" {summary}', color="red" if troubled else "yellow")
    for task, state in _task_states(allocation):
        events = state.get("Events") or []
        telling = [event for event in events if event["Type"] in _TROUBLE_EVENTS][-2:]
        telling = telling or [event for event in events if event.get("FailsTask")]
        for event in telling if telling and _task_is_troubled(state) else events[-1:]:
            say(one_line(f'      Task "{task}": {event["Type"]}: {event.get("DisplayMessage") or ""}'))
    namespace = allocation.get("Namespace") or "default"
    target = name if namespace == "default" else f"-namespace={namespace} {name}"
    say(one_line(f"      See: muster alloc status {target}, and muster alloc logs -stderr {target}"))


def _report(text: str, *, heading: bool = False, color: str | None = None) -> None:
    say(f"{'==>' if heading else '   '} {timestamp(time.time_ns())}: {one_line(text)}", color)
