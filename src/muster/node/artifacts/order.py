"""What the agent and the process that fetches for it say to each other."""

from msgspec import Struct

from muster.model.artifact import Artifact
from muster.node.artifacts.settings import ArtifactSettings


class Order(Struct, frozen=True):
    artifact: Artifact
    allocation_folder: str
    destination: str
    user: str
    settings: ArtifactSettings


class Outcome(Struct, frozen=True):
    failure: str = ""
    is_recoverable: bool = False


class FetchError(Exception):
    def __init__(self, cause: str, *, is_recoverable: bool = False) -> None:
        super().__init__(cause)
        self.is_recoverable = is_recoverable
