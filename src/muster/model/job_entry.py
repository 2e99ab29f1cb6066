"""What the server keeps about a job besides its versions."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from muster.model.job import JobKey, VersionKey


class ScalingEvent(Struct, frozen=True, kw_only=True):
    group: str
    count: int | None  # None for a mere note.
    previous_count: int
    message: str = ""
    error: bool = False
    meta: dict[str, Any] = {}
    evaluation_id: str = ""
    time: int = 0
    index: int = 0


class Children(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How many of the jobs that a job has launched have each status."""

    pending: int = 0
    running: int = 0
    dead: int = 0  # It outlasts the jobs that it counts.
    modify_index: int = 0

    def moved(self, old: str, new: str, index: int) -> "Children":
        """One child changes its status. `old` is "" for a new one."""
        fewer = {old: getattr(self, old) - 1} if old else {}
        return replace(self, **fewer, **{new: getattr(self, new) + 1}, modify_index=index)


class JobEntry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Exists from a job's first registration until its purge."""

    namespace: str
    id: str
    type: str
    parent_id: str = ""
    counted_as: str = ""  # A child's status, as its parent's `children` has it.
    idempotency_token: str = ""  # Of the dispatch that made it.
    children: Children = Children()
    history: tuple[int, ...]  # The `job_modify_index` of its recent versions, the current one first.
    # The latest version that changed more than a count. Allocations that ended before it run again.
    renewed_index: int
    stable: tuple[int, ...] = ()  # Those of `history` that are known to be good.
    # Every version so far was stopped, as an imported job's are. `history` is too short to tell.
    awaits_first_start: bool = False
    launch_time: int = 0  # A periodic job has no launch left that was due at or before this.
    scaling_events: tuple[ScalingEvent, ...] = ()  # Newest first.
    modify_index: int

    @property
    def key(self) -> JobKey:
        return (self.namespace, self.id)

    @property
    def parent_key(self) -> JobKey:
        return (self.namespace, self.parent_id)


class Submission(Struct, frozen=True, kw_only=True):
    """The text that a version was made from."""

    version_key: VersionKey
    source: str
    format: str = ""
    variables: str = ""
    variable_flags: dict[str, str] = {}

    @property
    def key(self) -> VersionKey:
        return self.version_key
