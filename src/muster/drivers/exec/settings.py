"""What raw_exec, exec and java are configured with."""

from msgspec import Struct


class ExecSettings(Struct, frozen=True, kw_only=True):
    pass
