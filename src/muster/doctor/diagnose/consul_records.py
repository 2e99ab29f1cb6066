"""What the doctor reads of Consul's answers."""

from msgspec import field

from muster.doctor.diagnose.source import Record
from muster.model.connect import SIDECAR_SUFFIX
from muster.model.mirror import MIRRORED_KEY


class Tags(Record, frozen=True, array_like=True):
    """Reads a list and keeps none of it."""


class Marks(Record, frozen=True, omit_defaults=True):
    """Of a service's meta, whose other values are not kept."""

    mirrored: str = field(default="", name=MIRRORED_KEY)


class Entry(Record, frozen=True):
    """As the list of one service has it."""

    node: str
    service_id: str
    service_name: str
    service_meta: Marks | None = None

    @property
    def is_mirrored(self) -> bool:
        """Muster shows it for a real Consul, whose Nomad is not the one that is examined."""
        return bool(self.service_meta and self.service_meta.mirrored)


class CheckStub(Record, frozen=True):
    node: str
    check_id: str
    status: str
    service_id: str = ""
    service_name: str = ""

    @property
    def is_critical(self) -> bool:
        return self.status == "critical"


class Check(CheckStub, frozen=True):
    name: str = ""
    output: str = ""
    notes: str = ""
    type: str = ""


class Service(Record, frozen=True):
    """As a node or its agent has it."""

    id: str
    service: str
    address: str = ""
    port: int = 0
    create_index: int = 0
    meta: Marks | None = None

    @property
    def is_sidecar(self) -> bool:
        return self.id.endswith(SIDECAR_SUFFIX) and self.service.endswith(SIDECAR_SUFFIX)


class Node(Record, frozen=True):
    address: str


class NodeServices(Record, frozen=True):
    node: Node
    services: dict[str, Service] | None = None


class Identity(Record, frozen=True):
    node_name: str
    datacenter: str = ""
    version: str = ""
    product: str = "Consul"  # Only Muster says.


class AgentSelf(Record, frozen=True):
    config: Identity


class Permission(Record, frozen=True):
    allow: bool = False
