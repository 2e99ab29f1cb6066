"""A key that encrypts variables and signs workloads' identities."""

from msgspec import Struct

from muster.text.duration import HOUR, MINUTE


class ClusterKey(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    is_active: bool = False  # One at most. The others only decrypt and verify.
    sealed_secrets: bytes  # By the root key, which is not in the store.
    root_key_id: str = ""  # Which one, so that an error can name it.
    public_key: bytes
    publish_time: int = 0  # When it is, or was, to become active, if it was published ahead.
    # When it stopped being active. An allocation from before then may hold an identity that it signed.
    retire_index: int = 0
    retire_time: int = 0
    is_rekeying: bool = False  # Its variables are being encrypted again, with the active key.
    create_time: int
    create_index: int
    modify_index: int

    @property
    def key(self) -> str:
        return self.id

    @property
    def is_prepublished(self) -> bool:
        return not self.is_active and not self.retire_index


class KeySchedule(Struct, frozen=True, kw_only=True):
    """The names are those of the config's keys. Durations are nanoseconds."""

    root_key_gc_interval: int = 10 * MINUTE
    root_key_gc_threshold: int = HOUR
    root_key_rotation_threshold: int = 720 * HOUR
