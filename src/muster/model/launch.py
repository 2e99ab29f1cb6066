"""What makes a job the parent of others, instead of running itself."""

from posixpath import normpath

from msgspec import Struct

from muster.text.cron import parse_cron
from muster.text.duration import SECOND
from muster.text.time_zone import first_due, time_zone


class Periodic(Struct, frozen=True, kw_only=True, rename="pascal"):
    enabled: bool = True
    spec: str = ""
    specs: tuple[str, ...] = ()
    spec_type: str = "cron"
    prohibit_overlap: bool = False
    time_zone: str = "UTC"

    @property
    def lines(self) -> tuple[str, ...]:
        return (self.spec,) if self.spec else self.specs


class Parameterized(Struct, frozen=True, kw_only=True, rename="pascal"):
    payload: str = "optional"  # optional, required or forbidden
    meta_required: tuple[str, ...] = ()
    meta_optional: tuple[str, ...] = ()


class DispatchPayload(Struct, frozen=True, kw_only=True, rename="pascal"):
    file: str = ""

    @property
    def path(self) -> str:
        """From the task's folder."""
        return normpath(f"local/{self.file}")


def next_launch(periodic: Periodic, after_ns: int) -> int | None:
    """None if it is not enabled or never comes due again. Raises CronError for a line that is not valid."""
    zone = time_zone(periodic.time_zone) if periodic.enabled else None
    if zone is None:
        return None
    times = (first_due(parse_cron(line), zone, after_ns // SECOND + 1) for line in periodic.lines)
    return min((time * SECOND for time in times if time is not None), default=None)
