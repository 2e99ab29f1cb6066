"""Finds the key that opens the cluster's keys."""

from pathlib import Path

from muster.agent.config import ServerConfig


def load_root_key(config: ServerConfig, folder: Path) -> bytes | None:
    """Raises StartError."""
    return None
