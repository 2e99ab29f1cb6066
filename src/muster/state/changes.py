"""What a decision returns."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from muster.model.allocation import Allocation
from muster.model.cluster import Cluster, Namespace, SchedulerConfig
from muster.model.evaluation import Evaluation
from muster.model.instance import ServiceMark
from muster.model.job import Job
from muster.model.job_entry import JobEntry, Submission
from muster.model.node import Node

Record = (
    Allocation
    | Cluster
    | Evaluation
    | Job
    | JobEntry
    | Namespace
    | Node
    | SchedulerConfig
    | ServiceMark
    | Submission
)
Kind = TypeVar("Kind", bound=Record)


class Changes(Struct, frozen=True):
    """Applied as a whole or not at all."""

    put: Sequence[Record] = ()
    delete: Sequence[Record] = ()

    def __bool__(self) -> bool:
        return bool(self.put or self.delete)

    def written(self, kind: type[Kind]) -> list[Kind]:
        return [record for record in self.put if isinstance(record, kind)]
