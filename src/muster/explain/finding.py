"""One thing that is so about a service: an instance, some that are missing, or a note on its job."""

from typing import Literal, NamedTuple

from muster.catalog.declared import Declared
from muster.model.allocation import Allocation
from muster.model.instance import Instance

Outlook = Literal["broken", "coming", "fine", "leaving"]


class Meaning(NamedTuple):
    outlook: Outlook
    phrase: str  # Follows a count in a summary.


# The causes of instances, existing or missing. The most pressing comes first.
CAUSES = {
    "held": Meaning("broken", "held by a restore"),
    "scheduler-paused": Meaning("broken", "waiting for a paused scheduler"),
    "no-room": Meaning("broken", "with no room"),
    "given-up": Meaning("broken", "failed for good"),
    "rescheduling": Meaning("broken", "waiting to be rescheduled"),
    "task-failed": Meaning("broken", "with a failed task"),
    "image": Meaning("broken", "without an image"),
    "artifact": Meaning("broken", "without an artifact"),
    "start-failed": Meaning("broken", "unable to start"),
    "back-off": Meaning("broken", "in back-off"),
    "check": Meaning("broken", "with a failing check"),
    "node-down": Meaning("broken", "on a node that is down"),
    "node-disconnected": Meaning("broken", "on a disconnected node"),
    "node-silent": Meaning("broken", "on a silent node"),
    "node-unheard": Meaning("broken", "not heard of since a restore"),
    "definition": Meaning("broken", "with a faulty service block"),
    "maintenance": Meaning("broken", "in maintenance"),
    "deployment-stuck": Meaning("broken", "held up by a deployment"),
    "template": Meaning("coming", "waiting for a template"),
    "check-pending": Meaning("coming", "with a check that has not passed yet"),
    "unreported": Meaning("coming", "placed and not yet reported"),
    "scheduling": Meaning("coming", "waiting for the scheduler"),
    "old-version": Meaning("coming", "waiting for an update"),
    "preparing": Meaning("coming", "starting"),
    "restarting": Meaning("coming", "restarting"),
    "stopping": Meaning("leaving", "stopping"),
    "ready": Meaning("fine", "ready"),
}


class Account(NamedTuple):
    """`cause` is a key of CAUSES, or a note's own."""

    cause: str
    reason: str
    next_step: str = ""
    command: str = ""
    retry_time: int = 0


class Finding(NamedTuple):
    name: str  # The service's.
    account: Account
    count_of_instances: int = 1  # 0 for a note.
    job_id: str = ""
    group: str = ""
    instance: Instance | None = None
    allocation: Allocation | None = None
    declared: Declared | None = None  # What a workload's instance is derived from.

    @property
    def is_mirrored(self) -> bool:
        return self.instance is not None and self.instance.is_mirrored

    @property
    def state(self) -> str:
        return self.instance.state if self.instance else "missing"
