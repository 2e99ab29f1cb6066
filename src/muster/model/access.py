"""Who asks, and what they have been granted."""

from msgspec import Struct

from muster.model.confidential import Confidential


class Rule(Struct, frozen=True, kw_only=True, omit_defaults=True):
    kind: str  # Such as "namespace", or "consul:service".
    name: str = ""
    path: str = ""  # Of variables, whose namespace is the name.
    is_pattern: bool = False  # Nomad's kinds have "*" in their names, and Consul's names are prefixes.
    grants: tuple[str, ...]  # Capabilities, or one level.


class Grant(Struct, frozen=True, kw_only=True, omit_defaults=True):
    rules: tuple[Rule, ...] = ()
    is_management: bool = False
    own_namespace: str = ""  # A workload sees this namespace's services, on both faces.


class Workload(Struct, frozen=True, kw_only=True, tag=True):
    """A task, whichever of its allocations is meant."""

    namespace: str
    job_id: str
    group: str
    task: str


class Bearer(Confidential, frozen=True, tag=True):
    """Whoever holds a token or a workload's identity. An empty secret is the anonymous token's."""

    secret: str


class OwnAgent(Struct, frozen=True, tag=True):
    """A node, for itself. Without ACLs that is anybody who asks it."""


Reader = Workload | Bearer | OwnAgent


class Standing(Struct, frozen=True, kw_only=True, tag=True):
    """What a valid secret stands for."""

    accessor_id: str  # For a workload, its allocation's id.
    grant: Grant
    expiration_time: int = 0  # 0 is never.
    workload: Workload | None = None
