"""Services and checks that are not a workload's. Durations are nanoseconds."""

from msgspec import Struct

from muster.model.entry import Health, HealthCheck, Offer
from muster.model.host import AgentProfile


class _Owned(Struct, frozen=True, kw_only=True, omit_defaults=True):
    host: str = ""  # Its key. The server fills it in.
    # Names one registration with an agent. It is 0 for what was written straight into the catalog.
    serial: int = 0
    file: str = ""  # The config file that defines it, if one does.


class OutsideService(_Owned, frozen=True, kw_only=True):
    offer: Offer
    create_index: int = 0
    modify_index: int = 0

    @property
    def key(self) -> tuple[str, str]:
        return (self.host, self.offer.id)


class OutsideCheck(_Owned, frozen=True, kw_only=True):
    check: HealthCheck

    @property
    def key(self) -> tuple[str, str]:
        return (self.host, self.check.id)


class Tombstone(Struct, frozen=True, kw_only=True):
    """A registration that was deleted through another agent. It stays until its owner has dropped it."""

    agent_id: str
    serial: int
    time: int

    @property
    def key(self) -> int:
        return self.serial


class AgentReport(Struct, frozen=True, kw_only=True, tag=True):
    """Everything that an agent owns. What it does not name is gone."""

    profile: AgentProfile
    incarnation: int
    sequence: int
    services: list[OutsideService] = []
    checks: list[OutsideCheck] = []


class AgentNews(Struct, frozen=True, kw_only=True, tag=True):
    host_name: str
    datacenter: str  # Consul's.
    sequence: int  # Of the latest report that is durable and shown.
    tombstones: list[int]  # All of the agent's, by serial.


class CheckDefinition(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    name: str
    type: str  # http, tcp, grpc, script, ttl, alias or maintenance
    service_id: str = ""
    notes: str = ""
    initial_status: Health = "critical"
    target: str = ""  # A URL, "host:port", or for gRPC "host:port/service".
    method: str = ""
    header: dict[str, tuple[str, ...]] = {}
    body: str = ""
    use_tls: bool = False
    tls_server_name: str = ""
    tls_skip_verify: bool = False
    args: tuple[str, ...] = ()
    alias_node: str = ""
    alias_service: str = ""
    interval: int = 0
    timeout: int = 0
    ttl: int = 0
    success_before_passing: int = 0
    failures_before_warning: int = 0
    failures_before_critical: int = 0
    deregister_after: int = 0
    max_output: int = 0


class Definition(Struct, frozen=True, kw_only=True):
    """A service with its checks, or only checks."""

    offer: Offer | None = None
    checks: tuple[CheckDefinition, ...] = ()
    file: str = ""
