"""A task's state and events as Nomad's API returns them."""

import re
from typing import Any

from muster.model.report import TaskEvent, TaskReport
from muster.text.duration import parse_duration
from muster.wire.values import timestamp

# Older clients read these fields. Each repeats one of the event's details.
_TEXT_FIELDS = {
    "download_error": "DownloadError",
    "driver_error": "DriverError",
    "exit_message": "Message",
    "failed_sibling": "FailedSibling",
    "kill_error": "KillError",
    "kill_reason": "KillReason",
    "message": "Message",
    "restart_reason": "RestartReason",
    "setup_error": "SetupError",
    "task_signal": "TaskSignal",
    "task_signal_reason": "TaskSignalReason",
    "validation_error": "ValidationError",
}
_NUMBER_FIELDS = {
    "exit_code": "ExitCode",
    "signal": "Signal",
    "start_delay": "StartDelay",
    "kill_timeout": "KillTimeout",
}
_EMPTY_EVENT = {
    **dict.fromkeys((*_TEXT_FIELDS.values(), "DriverMessage", "GenericSource", "VaultError"), ""),
    **dict.fromkeys((*_NUMBER_FIELDS.values(), "DiskLimit"), 0),
}
_INTEGER = re.compile("-?[0-9]{1,18}")


def task_state_to_wire(task: TaskReport) -> dict[str, Any]:
    return {
        "State": task.state,
        "Failed": task.failed,
        "Restarts": task.restarts,
        "LastRestart": timestamp(task.last_restart),
        "StartedAt": timestamp(task.started_at),
        "FinishedAt": timestamp(task.finished_at),
        "Paused": "",
        "Events": [_event(event) for event in task.events] or None,
    }


def _event(event: TaskEvent) -> dict[str, Any]:
    fields = {
        "Type": event.type,
        "Time": event.time,
        "DisplayMessage": event.message,
        "Details": event.details,
        "FailsTask": event.fails_task,
        **_EMPTY_EVENT,
    }
    for key, value in event.details.items():
        if key in _TEXT_FIELDS:
            fields[_TEXT_FIELDS[key]] = value
        elif key in _NUMBER_FIELDS:
            fields[_NUMBER_FIELDS[key]] = _number(value)
    return fields


def _number(text: str) -> int:
    try:
        return int(text) if _INTEGER.fullmatch(text) else parse_duration(text)
    except ValueError:
        return 0
