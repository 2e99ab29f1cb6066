"""A key that encrypts variables and signs workloads' identities."""

from msgspec import Struct


class ClusterKey(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    is_active: bool = False  # One at most. The others only decrypt and verify.
    sealed_secrets: bytes  # By the root key, which is not in the store.
    public_key: bytes
    create_time: int
    create_index: int
    modify_index: int

    @property
    def key(self) -> str:
        return self.id
