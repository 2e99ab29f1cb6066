"""What a server is configured with. Durations are nanoseconds."""

from msgspec import Struct

from muster.model.retention import RecordRetention


class ServerSettings(Struct, frozen=True, kw_only=True):
    region: str
    consul_datacenter: str
    min_heartbeat_ttl: int
    heartbeat_grace: int
    handshake_timeout: int  # 0 is none.
    retention: RecordRetention = RecordRetention()
