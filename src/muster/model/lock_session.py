"""What Consul calls a session: the holder of locks on keys. Durations are nanoseconds."""

from typing import Literal

from msgspec import Struct

from muster.model.entry import SERF_CHECK

Behavior = Literal["release", "delete"]


class LockSession(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str = ""
    name: str = ""
    node: str
    behavior: Behavior = "release"
    lock_delay: int = 0
    ttl: int = 0  # 0 for none.
    ttl_text: str = ""  # As it was given, which is how clients expect it back.
    node_checks: tuple[str, ...] = ()
    service_checks: tuple[str, ...] = ()
    other_checks: tuple[str, ...] = ()  # Given in the older field, Checks.
    create_index: int = 0

    @property
    def key(self) -> str:
        return self.id

    @property
    def host(self) -> str:
        return self.node.lower()

    @property
    def checks(self) -> tuple[str, ...]:
        return self.node_checks + self.service_checks + self.other_checks

    @property
    def needs_more_than_heartbeat(self) -> bool:
        return any(each != SERF_CHECK for each in self.checks)
