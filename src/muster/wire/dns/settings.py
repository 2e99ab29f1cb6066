"""What the config says about DNS, under Consul's names. Durations are nanoseconds."""

from msgspec import Struct

from muster.text.duration import SECOND

MAX_TTL_SECONDS = 2**31 - 1


class SoaSettings(Struct, frozen=True, kw_only=True):
    """In seconds."""

    refresh: int = 3600
    retry: int = 600
    expire: int = 86400
    min_ttl: int = 0


class DnsSettings(Struct, frozen=True, kw_only=True):
    domain: str = "consul"  # In lower case, without the last dot.
    alt_domain: str = ""
    recursors: tuple[tuple[str, int], ...] = ()  # Each an IP address and a port.
    recursor_timeout: int = 2 * SECOND
    service_ttl: dict[str, int] = {}  # By name in lower case, or by a prefix and "*".
    node_ttl: int = 0
    only_passing: bool = False
    a_record_limit: int = 0  # 0 is no limit.
    udp_answer_limit: int = 3
    enable_truncate: bool = True
    soa: SoaSettings = SoaSettings()

    @property
    def node_seconds(self) -> int:
        return _seconds(self.node_ttl)

    def service_seconds(self, name: str) -> int:
        if name in self.service_ttl:
            return _seconds(self.service_ttl[name])
        patterns = [each for each in self.service_ttl if each.endswith("*") and name.startswith(each[:-1])]
        return _seconds(self.service_ttl[max(patterns, key=len)]) if patterns else 0


def _seconds(nanoseconds: int) -> int:
    return min(nanoseconds // SECOND, MAX_TTL_SECONDS)
