"""The services and checks that a job declares. Durations are nanoseconds."""

from msgspec import Struct, field


class CheckRestart(Struct, frozen=True, kw_only=True, rename="pascal"):
    limit: int = 0
    grace: int = 0
    ignore_warnings: bool = False


class Check(Struct, frozen=True, kw_only=True, rename="pascal"):
    name: str = ""
    type: str = ""  # http, tcp, grpc or script
    command: str = ""
    args: tuple[str, ...] = ()
    path: str = ""
    protocol: str = ""
    port_label: str = ""  # Empty means the service's port.
    address_mode: str = ""
    interval: int = 0
    timeout: int = 0
    initial_status: str = ""
    notes: str = ""
    tls_server_name: str = field(default="", name="TLSServerName")
    tls_skip_verify: bool = field(default=False, name="TLSSkipVerify")
    method: str = ""
    header: dict[str, tuple[str, ...]] = {}
    body: str = ""
    grpc_service: str = field(default="", name="GRPCService")
    grpc_use_tls: bool = field(default=False, name="GRPCUseTLS")
    check_restart: CheckRestart | None = None  # Already merged with the service's own block.
    task_name: str = ""
    success_before_passing: int = 0
    failures_before_critical: int = 0
    failures_before_warning: int = 0
    on_update: str = ""


class Service(Struct, frozen=True, kw_only=True, rename="pascal"):
    name: str = ""
    task_name: str = ""
    port_label: str = ""  # A port's label, or a number when `address` is set.
    address_mode: str = "auto"
    address: str = ""
    tags: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    meta: dict[str, str] = {}
    on_update: str = "require_healthy"
    provider: str = "consul"
