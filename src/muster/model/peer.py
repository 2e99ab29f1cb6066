"""A server, as the other servers know it."""

from msgspec import Struct


class Peer(Struct, frozen=True, kw_only=True):
    name: str  # Unique among the servers.
    datacenter: str
    version: str
    rpc_address: str  # The advertised "host:port".
    http_address: str
    # All servers must agree on these two, or an election would change them.
    region: str = "global"
    consul_datacenter: str = "dc1"
    secret_digest: str = ""  # Only who can write to the store can be known by one.
    protocol: int = 1  # The newest version of the node protocol that it speaks.

    def disagreement(self, other: "Peer") -> str:
        """Why this one cannot be a server beside the other, or ""."""
        if self.name == other.name:
            is_same = self.rpc_address == other.rpc_address
            return "" if is_same else f'the server at {other.rpc_address} is also named "{self.name}"'
        for what, own, theirs in (
            ("region", self.region, other.region),
            ("Consul datacenter", self.consul_datacenter, other.consul_datacenter),
        ):
            if own != theirs:
                return (
                    f'server "{self.name}" has the {what} "{own}", and server "{other.name}" has "{theirs}"'
                )
        return ""
