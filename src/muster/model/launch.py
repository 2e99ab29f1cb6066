"""What makes a job the parent of others, instead of running itself."""

from msgspec import Struct


class Periodic(Struct, frozen=True, kw_only=True, rename="pascal"):
    enabled: bool = True
    spec: str = ""
    specs: tuple[str, ...] = ()
    spec_type: str = "cron"
    prohibit_overlap: bool = False
    time_zone: str = "UTC"


class Parameterized(Struct, frozen=True, kw_only=True, rename="pascal"):
    payload: str = "optional"  # optional, required or forbidden
    meta_required: tuple[str, ...] = ()
    meta_optional: tuple[str, ...] = ()


class DispatchPayload(Struct, frozen=True, kw_only=True, rename="pascal"):
    file: str = ""
