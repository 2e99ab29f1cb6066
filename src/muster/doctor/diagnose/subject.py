"""What can be under suspicion. A subject only names a thing, so that each look can judge it afresh."""

from msgspec import Struct

from muster.doctor.diagnose.ids import workload_id


class NomadEntry(Struct, frozen=True):
    region: str
    namespace: str
    name: str
    id: str

    def __str__(self) -> str:
        return self.id


class ConsulEntry(Struct, frozen=True):
    datacenter: str
    node: str
    id: str

    def __str__(self) -> str:
        return f"{self.id} on {self.node}"


class Absence(Struct, frozen=True):
    """An instance that an allocation should have."""

    region: str
    allocation_id: str
    tail: str

    def __str__(self) -> str:
        return workload_id(self.allocation_id, self.tail)


class ConsulChecks(Struct, frozen=True):
    datacenter: str
    node: str
    service_id: str
    service_name: str

    def __str__(self) -> str:
        return f"the checks of {self.service_id or self.service_name} on {self.node}"


class ConsulNode(Struct, frozen=True):
    datacenter: str
    node: str

    def __str__(self) -> str:
        return f"Consul's node {self.node}"


class WaitingTask(Struct, frozen=True):
    region: str
    allocation_id: str
    task: str

    def __str__(self) -> str:
        return f'task "{self.task}" of allocation {self.allocation_id}'


Subject = NomadEntry | ConsulEntry | Absence | ConsulChecks | ConsulNode | WaitingTask
