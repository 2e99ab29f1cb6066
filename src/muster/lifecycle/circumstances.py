"""Everything outside an allocation's own record that its next step depends on."""

from msgspec import Struct

from muster.lifecycle.run import TaskRun
from muster.model.job import Group
from muster.model.moment import Random
from muster.model.report import Report, TaskEvent
from muster.text.decoding import encodable

KEPT_TASK_EVENTS = 10
MAX_EVENT_CHARACTERS = 1000


class Circumstances(Struct, frozen=True, kw_only=True):
    wall: int
    steady: int
    random: Random
    groups: dict[int, Group]  # By job index: the version in force, and the assigned one.
    is_batch: bool
    drain_delay: int
    max_kill_timeout: int
    is_connected: bool
    cut_off_since: int | None = None  # When a server was last heard, while none can be.
    acknowledged: Report | None  # The latest report that the server has committed.
    obstacle: str  # Why an allocation that is not admitted may not start, or "".


def record_event(
    task: TaskRun, now: Circumstances, kind: str, message: str, *, fails_task: bool = False, **details: str
) -> None:
    event = TaskEvent(
        type=kind,
        time=now.wall,
        message=_printable(message),
        details={key: _printable(value) for key, value in details.items()},
        fails_task=fails_task,
    )
    events = (*task.events, event)
    # The first one stays, as in Nomad: it tells when the node received the task.
    task.events = events if len(events) <= KEPT_TASK_EVENTS else (events[0], *events[2:])


def has_event(task: TaskRun, message: str) -> bool:
    return any(each.message == _printable(message) for each in task.events)


def _printable(text: str) -> str:
    return encodable(text[:MAX_EVENT_CHARACTERS])
