"""Metrics and their values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal, NamedTuple

from muster.host.timings import Timings
from muster.model.job import Job

Labels = Mapping[str, str]


@dataclass(frozen=True, eq=False, slots=True)
class Metric:
    name: str  # With dots, as in the JSON. Prometheus has underscores in their place.
    meaning: str
    kind: Literal["gauge", "counter", "histogram"] = "gauge"


class Row(NamedTuple):
    """Series that have the same labels. The empty row lets a long search be interrupted."""

    labels: Labels = MappingProxyType({})
    values: Sequence[tuple[Metric, float | Timings]] = ()
    namespace: str | None = None  # Set if a label names something in it, so that ACLs can hide the row.


def job_labels(job: Job, group: str) -> dict[str, str]:
    """As Nomad has them."""
    labels = {"namespace": job.namespace, "job": job.id, "task_group": group}
    if job.parent_id:
        kind = "dispatch" if job.dispatched else "periodic"
        labels |= {"parent_id": job.parent_id, f"{kind}_id": job.id.removeprefix(f"{job.parent_id}/{kind}-")}
    return labels
