"""Where drivers say how they are doing."""

from collections.abc import Callable

from muster.model.driver import DriverHealth


class HealthBoard:
    """A driver has reported by the time that its `open` returns, and again whenever that changes."""

    def __init__(self) -> None:
        self.by_name: dict[str, DriverHealth] = {}
        self.on_change: Callable[[], None] = lambda: None

    def report(self, name: str, health: DriverHealth) -> None:
        if self.by_name.get(name) != health:
            self.by_name[name] = health
            self.on_change()
