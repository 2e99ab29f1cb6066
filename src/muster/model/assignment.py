"""What the server wants of a node for one allocation. Only the server writes it."""

from msgspec import Struct

from muster.model.job import JobKey, VersionKey
from muster.model.node import Capacity


class AssignedPort(Struct, frozen=True):
    label: str
    value: int


class Assignment(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str  # The allocation's.
    namespace: str
    job_id: str
    job_index: int  # The `job_modify_index` of the version to run.
    group: str
    slot: int  # Its place among the group's `count`: NOMAD_ALLOC_INDEX.
    size: Capacity
    ports: tuple[AssignedPort, ...] = ()
    previous_id: str = ""  # The allocation that it replaces.
    stop: bool = False
    stop_reason: str = ""
    skip_shutdown_delay: bool = False

    @property
    def name(self) -> str:
        return f"{self.job_id}.{self.group}[{self.slot}]"

    @property
    def job_key(self) -> JobKey:
        return (self.namespace, self.job_id)

    @property
    def version_key(self) -> VersionKey:
        return (self.namespace, self.job_id, self.job_index)

    def port(self, label: str) -> int:
        """The port that has this label, or the number that the label is, or 0."""
        for port in self.ports:
            if port.label == label:
                return port.value
        return int(label) if label.isascii() and label.isdigit() and len(label) <= 5 else 0
