"""Opens the cluster's keys with the root key, which is kept outside the store."""


class Keyring:
    def __init__(self, root_key: bytes | None) -> None:
        self._root_key = root_key
