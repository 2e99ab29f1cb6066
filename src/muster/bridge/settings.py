"""Where the real Consul is, and how to be let in."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class BridgeSettings:
    address: str  # "http://host:port" or "https://host:port".
    token: str = field(default="", repr=False)
    ca_file: str = ""  # Empty for the system's authorities.
    cert_file: str = ""
    key_file: str = ""
    tls_server_name: str = ""
    datacenter: str = ""  # Empty for that of the agent at `address`.
    publish: bool = True  # If not, whatever this cluster has published is withdrawn.
