"""Says what keeps an allocation from running well: its tasks' events, and its checks' output."""

from muster.cli.formats import command_target
from muster.cli.output import one_line, say
from muster.client.errors import ClientError
from muster.client.http import Json
from muster.client.nomad import NomadClient

MAX_CHECK_OUTPUT_SHOWN = 160
_TROUBLE_EVENTS = (
    "Terminated",
    "Driver Failure",
    "Setup Failure",
    "Failed Validation",
    "Killing",
    "Restarting",
)


def is_troubled(allocation: Json) -> bool:
    return any(_task_is_troubled(state) for _, state in task_states(allocation))


def task_states(allocation: Json) -> list[tuple[str, Json]]:
    return sorted((allocation.get("TaskStates") or {}).items())


def task_reasons(allocation: Json) -> list[str]:
    reasons = []
    for task, state in task_states(allocation):
        events = state.get("Events") or []
        telling = [event for event in events if event["Type"] in _TROUBLE_EVENTS][-2:]
        telling = telling or [event for event in events if event.get("FailsTask")]
        has_crashed = _task_is_troubled(state) or state.get("Restarts")
        for event in telling if telling and has_crashed else events[-1:]:
            reasons.append(f'Task "{task}": {event["Type"]}: {event.get("DisplayMessage") or ""}')
    return reasons


def read_checks(client: NomadClient, allocation: Json) -> list[Json]:
    results = client.get("client", "allocation", allocation["ID"], "checks") or {}
    return list(results.values())


def check_reasons(checks: list[Json]) -> list[str]:
    return sorted(
        f'Check "{check["Check"]}" of service "{check["Service"]}": {check["Status"]}'
        + (f": {output}" if (output := check_output(check)) else "")
        for check in checks
        if check["Status"] != "success"
    )


def check_output(check: Json, whole: bool = False) -> str:
    output = " ".join((check.get("Output") or "").split())
    is_cut = len(output) > MAX_CHECK_OUTPUT_SHOWN and not whole
    return f"{output[:MAX_CHECK_OUTPUT_SHOWN]}..." if is_cut else output


def all_reasons(client: NomadClient, allocation: Json) -> list[str]:
    """Checks are left out while a task is in trouble, since they then fail as a matter of course."""
    if allocation["ClientStatus"] != "running" or is_troubled(allocation):
        return task_reasons(allocation)
    try:
        return check_reasons(read_checks(client, allocation)) or task_reasons(allocation)
    except ClientError as error:
        return [*task_reasons(allocation), f"Its checks cannot be read: {error}"]


def say_reasons(allocation: Json, reasons: list[str], verbose: bool) -> None:
    target = command_target(allocation, verbose)
    for line in (*reasons, f"See: muster alloc status {target}, and muster alloc logs -stderr {target}"):
        say(one_line(f"      {line}"))


def _task_is_troubled(state: Json) -> bool:
    return bool(state.get("Failed") or (state.get("Restarts") and state["State"] == "pending"))
