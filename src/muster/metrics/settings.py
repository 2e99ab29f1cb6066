"""The telemetry block."""

from msgspec import Struct

from muster.text.duration import SECOND


class TelemetrySettings(Struct, frozen=True, kw_only=True):
    collection_interval: int = SECOND  # For so long, scrapes share one collection.
    prometheus_metrics: bool = True
    publish_node_metrics: bool = True
    publish_allocation_metrics: bool = False
    publish_names_without_token: bool = False
    disable_dispatched_job_summary_metrics: bool = False
    disable_hostname: bool = False
    use_node_name: bool = False
    meta_keys: tuple[str, ...] = ()  # Those that become labels of a task's series.
    prefixes: dict[str, bool] = {}  # Whether the names that start so are given.
    filter_default: bool = True

    def publishes(self, name: str) -> bool:
        """The longest prefix decides."""
        matching = [prefix for prefix in self.prefixes if name.startswith(prefix)]
        return self.prefixes[max(matching, key=len)] if matching else self.filter_default
