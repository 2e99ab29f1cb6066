"""The limits on artifacts."""

from msgspec import Struct

from muster.text.duration import SECOND


class ArtifactSettings(Struct, frozen=True, kw_only=True):
    """Named as in the agent's config. Zero lifts a limit."""

    http_read_timeout: int = 1800 * SECOND
    http_max_size: int = 100 * 10**9
    git_timeout: int = 1800 * SECOND
    decompression_size_limit: int = 100 * 10**9
    decompression_file_count_limit: int = 4096
    disable_artifact_inspection: bool = False
    set_environment_variables: tuple[str, ...] = ()
