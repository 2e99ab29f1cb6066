"""A node's first connection after a restore."""

from collections.abc import Callable, Sequence

from msgspec.structs import astuple, replace

from muster.control.allocations import evaluations_for
from muster.control.refusal import RefusedError
from muster.control.restore.adoption import Adoption
from muster.model.allocation import Allocation
from muster.model.assignment import ALREADY_ENDED, Assignment
from muster.model.handover import Handover
from muster.model.moment import Moment
from muster.model.report import Report
from muster.model.storable import is_storable
from muster.state.changes import Changes
from muster.state.draft import Draft
from muster.state.state import State


def must_hand_over(state: State, node_id: str, position: tuple[int, int]) -> bool:
    """A node that has been told nothing has nothing, unless its disk lost that."""
    known = state.nodes.get(node_id)
    if state.cluster.has_acls and known and not (known.is_unheard or known.is_purged):
        return False  # The state has all that it was told, and its word is not taken twice.
    return 0 < position[0] < state.cluster.epoch or (known is not None and known.is_unheard)


def admit_with_handover(
    state: State,
    moment: Moment,
    admit: Callable[[State, Moment], Changes],
    node_id: str,
    position: tuple[int, int],
    reports: Sequence[Report],
    handover: Handover,
) -> Changes:
    """`admit` is the node's ordinary admission, which by then finds all that the node reports."""
    if unfit := [job.id for job in handover.jobs if not is_storable(job)]:
        raise RefusedError(f'job "{unfit[0]}" was handed over with a value that cannot be stored')
    jobs = {job.version_key: job for job in handover.jobs}
    by_id = {report.allocation_id: report for report in reports}
    seen = []
    for assignment in handover.assignments:
        job = jobs.get(assignment.version_key)
        if job is None or job.group(assignment.group) is None:
            raise RefusedError(f"allocation {assignment.id} was handed over without its job's group")
        if min(astuple(assignment.size)) < 0:
            raise RefusedError(f"allocation {assignment.id} was handed over with a negative size")
        if (known := state.allocations.get(assignment.id)) and known.node_id == node_id:
            was = (known.assignment.job_key, known.assignment.group, state.assigned_job(known).parent_id)
            if was != (assignment.job_key, assignment.group, job.parent_id):
                raise RefusedError(f"allocation {assignment.id} was handed over as another job's or group's")
        seen.append(_as_allocation(assignment, by_id.get(assignment.id), node_id, moment))
    draft = Draft(state)
    adoption = Adoption(draft.state, moment, node_id, is_doubted=state.cluster.has_acls)
    named = {each.job_key for each in handover.assignments}
    adoption.take(seen, [job for job in handover.jobs if job.key in named], position)
    draft.state.apply(admit(draft.state, moment), moment.index)
    if not state.cluster.is_held:
        evaluations = evaluations_for(draft.state, moment, adoption.changed, "node-update", node_id)
        draft.state.apply(Changes(evaluations), moment.index)
    return draft.changes()


def _as_allocation(assignment: Assignment, report: Report | None, node_id: str, moment: Moment) -> Allocation:
    tasks = report.tasks.values() if report else ()
    if report and report.is_finished and assignment.stop_reason == ALREADY_ENDED:
        assignment = replace(assignment, stop=False, stop_reason="")  # Or its slot would start afresh.
    return Allocation(
        assignment=assignment,
        report=report,
        node_id=node_id,
        evaluation_id="",
        create_index=moment.index,
        assignment_index=moment.index,
        modify_index=moment.index,
        create_time=min([moment.time, *(task.events[0].time for task in tasks if task.events)]),
        modify_time=moment.time,
    )
