"""The ports and the kind of network that a group asks for, and what a node makes of that."""

from msgspec import Struct, field

SANDBOX_INTERFACE = "eth0"


class Port(Struct, frozen=True, kw_only=True, rename="pascal"):
    label: str = ""
    value: int = 0  # 0 for a dynamic port.
    to: int = 0  # What the task listens on. -1 is the same as on the host.
    host_network: str = "default"


class Dns(Struct, frozen=True, kw_only=True, rename="pascal"):
    servers: tuple[str, ...] = ()
    searches: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


class Network(Struct, frozen=True, kw_only=True, rename="pascal"):
    mode: str = ""
    hostname: str = ""
    dns: Dns | None = field(default=None, name="DNS")
    mbits: int = field(default=0, name="MBits")  # It has no effect.
    reserved_ports: tuple[Port, ...] = ()
    dynamic_ports: tuple[Port, ...] = ()

    @property
    def ports(self) -> tuple[Port, ...]:
        return (*self.reserved_ports, *self.dynamic_ports)


class PortMapping(Struct, frozen=True, kw_only=True):
    label: str
    address: str  # The host's.
    value: int
    to: int  # What the task listens on; 0 if the job does not say.
    is_tasks_own: bool = False  # From the task's own, older network block.


class Sandbox(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The network namespace that an allocation's tasks share."""

    id: str  # Another one means that the namespace was made anew.
    path: str
    container_id: str = ""  # Of the container that Docker's tasks join to get there.
    address: str = ""  # Empty in the mode "none".
    hosts_file: str = ""
    resolver_file: str = ""
