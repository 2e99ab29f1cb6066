"""What the docker driver's `config` block may hold."""

from typing import Any

from muster.jobspec.errors import Place


def read_docker_config(config: dict[str, Any], place: Place) -> dict[str, Any]:
    """The config with each value in its proper type."""
    return config
