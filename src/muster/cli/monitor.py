"""Follows an evaluation, and then its deployment, or else briefly the allocations that it placed."""

from muster.cli.errors import CommandError
from muster.cli.formats import short_id
from muster.cli.output import say, warn
from muster.cli.placement import explain_failures
from muster.cli.progress import report
from muster.cli.rollout import follow_deployment
from muster.cli.trouble import is_troubled, say_reasons, task_reasons
from muster.client.errors import ClientError, DeniedError, RefusedError
from muster.client.http import Json
from muster.client.nomad import NomadClient
from muster.text.counting import counted

EXIT_NOT_ROLLED_OUT = 1
EXIT_NOT_PLACED = 2
FOLLOW_ALLOCATIONS_SECONDS = 5
EARLY_CRASH_SECONDS = 0.5  # A program with a wrong argument does run, for a moment.
_PATIENCE_SECONDS = 2
_FINISHED = ("complete", "failed", "canceled")


def follow_answer(client: NomadClient, answer: Json, *, verbose: bool, detach: bool) -> int:
    """Takes the answer to a write. Returns the exit code."""
    if answer.get("Warnings"):
        warn(answer["Warnings"].strip())
    return follow_evaluation(client, answer.get("EvalID") or "", verbose=verbose, detach=detach)


def follow_evaluation(
    client: NomadClient, evaluation_id: str, *, verbose: bool, detach: bool = False, rollout: bool = True
) -> int:
    """Returns the exit code. Outside a deployment, what becomes of the allocations does not change it."""
    if not evaluation_id:
        return 0
    if detach:
        say(f"Evaluation ID: {evaluation_id}")
        return 0
    name = short_id(evaluation_id, verbose)
    try:
        evaluation = client.get("evaluation", evaluation_id)
    except DeniedError as error:
        say(f"Evaluation ID: {evaluation_id}")
        raise CommandError(
            f"the change is made, but following it needs a token with read-job (or give -detach): {error}"
        ) from None
    report(f'Monitoring evaluation "{name}"', heading=True)
    if evaluation["Status"] not in _FINISHED:
        evaluation = _await_scheduler(client, evaluation_id)
    if _is_held(evaluation):
        report(f'Evaluation "{name}" waits. {evaluation["StatusDescription"]}', heading=True, color="yellow")
        return EXIT_NOT_PLACED
    allocations = _wanted(client.get("evaluation", evaluation_id, "allocations"))
    created = [each for each in allocations if each["CreateIndex"] >= evaluation["CreateIndex"]]
    created_ids = {each["ID"] for each in created}
    for allocation in allocations:
        report(
            f'Allocation "{short_id(allocation["ID"], verbose)}" '
            f"{'created' if allocation['ID'] in created_ids else 'modified'}: "
            f'node "{short_id(allocation["NodeID"], verbose)}", group "{allocation["TaskGroup"]}"'
        )
    if evaluation["Status"] == "failed":
        raise CommandError(f'evaluation "{name}" failed: {evaluation.get("StatusDescription")}')
    finished = f'Evaluation "{name}" finished with status "{evaluation["Status"]}"'
    if failures := evaluation.get("FailedTGAllocs"):
        report(f"{finished} but failed to place all allocations:", heading=True, color="yellow")
        say(explain_failures(failures, indent="    "), "yellow")
        if blocked := evaluation.get("BlockedEval"):
            report(f'Evaluation "{short_id(blocked, verbose)}" will place the rest when there is room')
    else:
        report(finished, heading=True)
    if rollout and (deployment_id := evaluation.get("DeploymentID")):
        return 0 if follow_deployment(client, deployment_id, verbose=verbose) else EXIT_NOT_ROLLED_OUT
    if created:
        try:
            _follow_allocations(client, evaluation_id, created, verbose)
        except ClientError as error:
            warn(f"stopped following the allocations: {error}")
    return EXIT_NOT_PLACED if failures else 0


def _await_scheduler(client: NomadClient, evaluation_id: str) -> Json:
    for evaluation in client.watch("evaluation", evaluation_id, seconds=_PATIENCE_SECONDS):
        if evaluation["Status"] in _FINISHED or _is_held(evaluation):
            return evaluation
    report(f"{_reason_for_delay(client, evaluation)}. Ctrl-C stops watching and cancels nothing")
    return next(each for each in client.watch("evaluation", evaluation_id) if each["Status"] in _FINISHED)


def _is_held(evaluation: Json) -> bool:
    """Whoever is watching is the one who has to confirm the restore, so waiting would never end."""
    return str(evaluation.get("StatusDescription")).startswith("Scheduling is held")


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
                if allocation["ClientStatus"] != status or is_troubled(allocation):
                    _report_outcome(watched.pop(allocation["ID"]), verbose)
                    if allocation["ClientStatus"] == "running" and not is_troubled(allocation):
                        running.append(allocation)
            if not watched:
                break
        return list(watched.values())

    if starting := follow(created, "pending", FOLLOW_ALLOCATIONS_SECONDS):
        report(f"{counted(len(starting), 'allocation')} still starting after {FOLLOW_ALLOCATIONS_SECONDS} s:")
        for allocation in starting:
            _report_outcome(allocation, verbose)
    if running:
        follow(running, "running", EARLY_CRASH_SECONDS)


def _wanted(allocations: Json) -> list[Json]:
    return [allocation for allocation in allocations or () if allocation["DesiredStatus"] == "run"]


def _report_outcome(allocation: Json, verbose: bool) -> None:
    name, status = short_id(allocation["ID"], verbose), allocation["ClientStatus"]
    troubled = is_troubled(allocation)
    if status in ("running", "complete") and not troubled:
        report(f'Allocation "{name}" is {status}', color="green")
        return
    summary = "has a failing task" if troubled and status != "failed" else f"is {status}"
    report(f'Allocation "{name}" {summary}', color="red" if troubled else "yellow")
    say_reasons(allocation, task_reasons(allocation), verbose)
