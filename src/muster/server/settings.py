"""What a server is configured with. Durations are nanoseconds."""

from msgspec import Struct

from muster.model.retention import RecordRetention
from muster.text.duration import HOUR, MINUTE


class ServerSettings(Struct, frozen=True, kw_only=True):
    region: str
    consul_datacenter: str
    min_heartbeat_ttl: int
    heartbeat_grace: int
    handshake_timeout: int  # 0 is none.
    retention: RecordRetention = RecordRetention()
    has_acls: bool = False
    token_lifetimes: tuple[int, int] = (MINUTE, 24 * HOUR)  # The shortest and the longest, if one expires.
    root_key: bytes | None = None
    own_secret: str = (
        ""  # New at each start. Its digest, in the store, tells the others that this is a server.
    )
