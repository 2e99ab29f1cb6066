"""What Consul calls a node: a Muster agent, or a machine that somebody wrote straight into the catalog."""

from msgspec import Struct


class AgentProfile(Struct, frozen=True, kw_only=True):
    """What an agent says about itself."""

    id: str  # Its node's. A server that is no node makes one from its name.
    name: str
    address: str
    is_node: bool
    is_server: bool
    version: str
    datacenter: str = ""  # Nomad's.
    http_address: str = ""  # The advertised "host:port".
    rpc_address: str = ""
    meta: dict[str, str] = {}


class Host(Struct, frozen=True, kw_only=True):
    name: str  # Unique in any case of letters, unlike an agent's own.
    id: str
    address: str
    meta: dict[str, str] = {}
    tagged_addresses: dict[str, str] = {}
    agent: AgentProfile | None = None
    failed_at: int = 0  # Of a server that is no node: when the leader gave it up, by the wall clock.
    create_index: int
    modify_index: int

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def agent_id(self) -> str:
        return self.agent.id if self.agent else ""
