"""What would happen if a job were registered."""

import asyncio
import sys
from typing import Any

from msgspec.structs import replace

from muster.api.call import Call
from muster.api.messages import Response
from muster.api.nomad.jobs import encoded_size
from muster.api.nomad.reads import write_response
from muster.control.jobs import plan_job
from muster.jobspec.admit import Admitted
from muster.jobspec.diff import annotate_plan, diff_jobs
from muster.model.allocation import Allocation
from muster.model.job import Job
from muster.scheduler.evaluate import CHANGES_PER_PASS
from muster.scheduler.reconcile import Reconciliation
from muster.state.state import State
from muster.wire.evaluation import failures_in_words
from muster.wire.placed import AllocationLinks
from muster.wire.plan import Preemption, next_launch_to_wire, plan_to_wire, updates_in_words


async def answer_plan(call: Call, admitted: Admitted, *, with_diff: bool) -> Response:
    old, run = await _dry_run(call, admitted.job)
    new = run.job
    assert new is not None
    if new.is_parent:
        # As in Nomad, the plan is that of one launch. No stored job has a space in its id.
        _, run = await _dry_run(
            call, replace(new, id=f"{new.id} launch", periodic=None, parameterized_job=None)
        )
    index = old.job_modify_index if old else 0
    answer = plan_to_wire(run.plan, _preemptions(call.state, run), index, admitted.warnings)
    answer["NextPeriodicLaunch"] = next_launch_to_wire(new, call.agent.runtime.wall())
    if call.parameters.flag("explain"):
        answer["Unplaced"] = failures_in_words(run.plan.failures)

    def annotated_diff() -> dict[str, Any]:
        diff = diff_jobs(old, new, contextual=True)
        annotate_plan(diff, old, new, updates_in_words(run.plan))
        return diff

    answer["Diff"] = await call.compute(annotated_diff, encoded_size(old, new)) if with_diff else None
    return write_response(answer, index)


async def _dry_run(call: Call, job: Job) -> tuple[Job | None, Reconciliation]:
    """In slices. If the job or the nodes change under it, it starts again, and at last does not pause."""
    state = call.server.working_state
    for budget in (CHANGES_PER_PASS, CHANGES_PER_PASS, sys.maxsize):
        old, nodes_index = state.job(job.key), state.nodes.index
        run = plan_job(state, call.server.moment(), job)
        while state.job(job.key) is old and state.nodes.index == nodes_index:
            if run.advance(budget):
                return old, run
            await asyncio.sleep(0)
    raise AssertionError("a run without a budget ends at once")


def _preemptions(state: State, run: Reconciliation) -> list[Preemption]:
    if not run.plan.preempted:
        return []
    groups = {each.key: each.assignment.group for each in run.changes().written(Allocation)}
    links = AllocationLinks(state)
    return [
        Preemption(groups[each.preempted_by], links.placed(state.allocations[each.key]))
        for each in run.plan.preempted
        if each.key in state.allocations
    ]
