"""A server, as the other servers know it."""

from msgspec import Struct


class Peer(Struct, frozen=True, kw_only=True):
    name: str  # Unique among the servers.
    datacenter: str
    version: str
    rpc_address: str  # The advertised "host:port".
    http_address: str
