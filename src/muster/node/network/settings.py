"""What bridge networks are configured with."""

from msgspec import Struct


class NetworkSettings(Struct, frozen=True, kw_only=True):
    pass
