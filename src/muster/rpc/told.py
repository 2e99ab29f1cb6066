"""Keeps a peer that fails again and again from filling the log."""

_REMEMBERED = 20_000


class Told:
    def __init__(self) -> None:
        self._keys: dict[int, None] = {}  # Hashes, since a cause may quote the peer. The latest is last.

    def is_news(self, host: str, cause: str) -> bool:
        key = hash((host, cause))
        is_new = self._keys.pop(key, True) is True
        self._keys[key] = None
        if len(self._keys) > _REMEMBERED:
            del self._keys[next(iter(self._keys))]
        return is_new
