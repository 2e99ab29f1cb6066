"""Under whose token DNS answers."""

from muster.api.door import Door


class DnsAccess:
    def __init__(self, door: Door, token: str) -> None:
        self._door = door
        self.token = token  # Empty for the anonymous one. A reload sets it.
