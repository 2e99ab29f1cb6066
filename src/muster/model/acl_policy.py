"""An ACL policy, and a role, which names several."""

from msgspec import Struct

from muster.model.access import Workload
from muster.model.token import Identities

ANONYMOUS_POLICY = "anonymous"
GLOBAL_MANAGEMENT = "global-management"
GLOBAL_READ_ONLY = "builtin/global-read-only"
BUILT_IN_POLICIES = (GLOBAL_MANAGEMENT, GLOBAL_READ_ONLY)


class AclPolicy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str  # Consul's API knows it by this.
    name: str
    description: str = ""
    rules: str  # As they were written.
    bound_to: Workload | None = None  # Its tasks get these rules too. An empty job, group or task is any.
    create_index: int
    modify_index: int

    @property
    def key(self) -> str:
        return self.name


class Role(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    name: str
    description: str = ""
    policies: tuple[str, ...] = ()  # By name.
    identities: Identities = Identities()
    has_firm_links: bool = False  # See Token's.
    create_index: int
    modify_index: int

    @property
    def key(self) -> str:
        return self.id
