"""A job's policies. Durations are nanoseconds, and field names on the wire and on disk are Nomad's."""

from msgspec import Struct, field

from muster.text.duration import HOUR, MINUTE, SECOND


class RestartPolicy(Struct, frozen=True, kw_only=True, rename="pascal"):
    """How a node restarts a task in place. The defaults are a service job's."""

    attempts: int = 2
    interval: int = 30 * MINUTE
    delay: int = 15 * SECOND
    mode: str = "fail"
    render_templates: bool = False


class ReschedulePolicy(Struct, frozen=True, kw_only=True, rename="pascal"):
    """How the server replaces a failed allocation. The defaults are a service job's."""

    attempts: int = 0
    interval: int = 0
    delay: int = 30 * SECOND
    delay_function: str = "exponential"
    max_delay: int = HOUR
    unlimited: bool = True


class UpdateStrategy(Struct, frozen=True, kw_only=True, rename="pascal"):
    stagger: int = 30 * SECOND
    max_parallel: int = 1
    health_check: str = "checks"
    min_healthy_time: int = 10 * SECOND
    healthy_deadline: int = 5 * MINUTE
    progress_deadline: int = 10 * MINUTE
    auto_revert: bool = False
    auto_promote: bool = False
    canary: int = 0


class MigrateStrategy(Struct, frozen=True, kw_only=True, rename="pascal"):
    max_parallel: int = 1
    health_check: str = "checks"
    min_healthy_time: int = 10 * SECOND
    healthy_deadline: int = 5 * MINUTE


class DisconnectStrategy(Struct, frozen=True, kw_only=True, rename="pascal"):
    """What becomes of an allocation whose node has missed its heartbeat."""

    lost_after: int = 0
    replace: bool = True
    reconcile: str = "best_score"  # Or keep_original, keep_replacement or longest_running.
    stop_on_client_after: int | None = None


class ScalingPolicy(Struct, frozen=True, kw_only=True, rename="pascal"):
    """The bounds that `job scale` must keep to."""

    min: int = 0
    max: int = 0
    enabled: bool = True


class EphemeralDisk(Struct, frozen=True, kw_only=True, rename="pascal"):
    sticky: bool = False
    size_mb: int = field(default=300, name="SizeMB")
    migrate: bool = False
