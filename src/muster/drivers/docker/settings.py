"""What the docker driver is configured with."""

from msgspec import Struct


class DockerSettings(Struct, frozen=True, kw_only=True):
    pass
