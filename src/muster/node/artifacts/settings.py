"""The limits on artifacts."""

from msgspec import Struct


class ArtifactSettings(Struct, frozen=True, kw_only=True):
    pass
