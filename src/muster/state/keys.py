"""Reads of the key/value store by prefix."""

from muster.model.key_value import KeyValue
from muster.state.state import State


def keys_under(state: State, prefix: str) -> list[KeyValue]:
    """Sorted by key."""
    return sorted(
        (each for each in state.key_values if each.key.startswith(prefix)), key=lambda each: each.key
    )
