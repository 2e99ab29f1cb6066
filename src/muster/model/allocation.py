"""One copy of a group on one node: what the server wants, beside what the node reports."""

from msgspec import Struct
from msgspec.structs import replace

from muster.model.assignment import Assignment
from muster.model.moment import Moment
from muster.model.report import Report


class Reschedule(Struct, frozen=True, kw_only=True):
    time: int
    previous_id: str
    previous_node_id: str
    delay: int


class Allocation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    assignment: Assignment
    report: Report | None = None
    node_id: str
    evaluation_id: str
    lost: bool = False  # The server gave up on it. Nothing that the node reports brings it back.
    next_id: str = ""
    reschedules: tuple[Reschedule, ...] = ()
    create_index: int
    assignment_index: int  # When the assignment last changed.
    modify_index: int
    # All by the server's clock, so that a node's wrong clock moves no deadline.
    create_time: int
    modify_time: int
    finish_time: int = 0

    @property
    def key(self) -> str:
        return self.assignment.id

    @property
    def status(self) -> str:
        """Nomad's ClientStatus."""
        if self.lost:
            return "lost"
        return self.report.status if self.report else "pending"

    @property
    def is_finished(self) -> bool:
        return self.lost or (self.report is not None and self.report.is_finished)

    @property
    def is_live(self) -> bool:
        """It is wanted, and has not ended."""
        return not self.assignment.stop and not self.is_finished

    def reassigned(self, assignment: Assignment, moment: Moment) -> "Allocation":
        return replace(
            self,
            assignment=assignment,
            assignment_index=moment.index,
            modify_index=moment.index,
            modify_time=moment.time,
        )

    def stopped(self, reason: str, moment: Moment, *, skip_shutdown_delay: bool = False) -> "Allocation":
        assignment = replace(
            self.assignment, stop=True, stop_reason=reason, skip_shutdown_delay=skip_shutdown_delay
        )
        return self.reassigned(assignment, moment)

    def given_up(self, reason: str, moment: Moment) -> "Allocation":
        return replace(self.stopped(reason, moment), lost=True, finish_time=moment.time)
