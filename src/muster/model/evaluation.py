"""A request that the scheduler compare one job with its allocations."""

from typing import Literal

from msgspec import Struct

from muster.model.job import Job, JobKey
from muster.model.moment import Moment, new_id
from muster.model.placement import PlacementFailure


class Evaluation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    namespace: str
    job_id: str
    job_type: str
    job_index: int
    priority: int
    triggered_by: str
    status: Literal["pending", "blocked", "complete", "canceled", "failed"] = "pending"
    status_description: str = ""
    node_id: str = ""
    deployment_id: str = ""
    wait_until: int = 0
    skip_shutdown_delay: bool = False
    force_reschedule: bool = False  # Failed allocations are replaced now, whatever their policy says.
    previous_id: str = ""
    blocked_id: str = ""  # The evaluation that waits for room for what this one could not place.
    failures: dict[str, PlacementFailure] = {}
    create_index: int
    modify_index: int
    create_time: int
    modify_time: int

    @property
    def key(self) -> str:
        return self.id

    @property
    def job_key(self) -> JobKey:
        return (self.namespace, self.job_id)

    @property
    def is_open(self) -> bool:
        return self.status in ("pending", "blocked")


def new_evaluation(job: Job, triggered_by: str, moment: Moment, *, node_id: str = "") -> Evaluation:
    return Evaluation(
        id=new_id(moment.random),
        namespace=job.namespace,
        job_id=job.id,
        job_type=job.type,
        job_index=job.job_modify_index,
        priority=job.priority,
        triggered_by=triggered_by,
        node_id=node_id,
        create_index=moment.index,
        modify_index=moment.index,
        create_time=moment.time,
        modify_time=moment.time,
    )
