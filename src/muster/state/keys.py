"""Reads of the key/value store. No index here ever goes backwards."""

from muster.model.key_value import KeyFloor, KeyValue
from muster.state.state import State


def keys_under(state: State, prefix: str) -> list[KeyValue]:
    """Sorted by key."""
    return list(state.key_values.under(prefix))


def names_under(state: State, prefix: str, separator: str) -> list[str]:
    """Each is cut after the first separator that follows the prefix. What lies deeper is skipped unread."""
    order = state.key_values.order
    if not separator:
        return list(order.under(prefix))
    names = []
    key = order.first_from(prefix)
    while key is not None and key.startswith(prefix):
        if (cut := key.find(separator, len(prefix))) < 0:
            names.append(key)
            key = order.first_from(key + "\0")
        else:
            names.append(key[: cut + len(separator)])
            key = order.first_past(names[-1])
    return names


def key_index(state: State, key: str) -> int:
    if stored := state.key_values.get(key):
        return stored.modify_index
    deleted = state.deleted_keys.get(key)
    return deleted.index if deleted else floor_index(state)


def tree_index(state: State, prefix: str) -> int:
    """Advances with any change under the prefix."""
    return max(state.key_values.highest("modify_index", prefix), _deletion_index(state, prefix))


def names_index(state: State, prefix: str) -> int:
    """Advances when a key under the prefix is created or deleted."""
    return max(state.key_values.highest("create_index", prefix), _deletion_index(state, prefix))


def floor_index(state: State) -> int:
    floor = state.key_floors.get(KeyFloor.key)
    return floor.index if floor else 1


def _deletion_index(state: State, prefix: str) -> int:
    return max(state.deleted_keys.highest("index", prefix), floor_index(state))
