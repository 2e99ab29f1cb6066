"""Stopping, scaling, reverting and evaluating a job that is stored already."""

from functools import partial
from typing import Any

from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.nomad.access import SUBMIT_JOB, is_privileged, require_in
from muster.api.nomad.job_volumes import require_volumes
from muster.api.nomad.jobs import job_key
from muster.api.nomad.reads import write_response
from muster.control.jobs import evaluate_job, scale_job, stop_job
from muster.control.versions import mark_stable, revert_job
from muster.jobspec.limits import MAX_PRIORITY
from muster.model.evaluation import Evaluation
from muster.model.job import JobKey
from muster.model.job_entry import JobEntry, ScalingEvent
from muster.server.committer import Commit
from muster.state.state import State
from muster.wire.bodies import EvaluateBody, RevertBody, ScaleBody, StabilityBody
from muster.wire.receipts import registration_receipt, stop_receipt


async def stop(call: Call) -> Response:
    if is_purge := call.parameters.flag("purge"):
        require_in(call, call.namespace, "purge-job", SUBMIT_JOB)
    commit = await call.server.submit(
        partial(
            stop_job,
            key=job_key(call),
            purge=is_purge,
            skip_shutdown_delay=call.parameters.flag("no_shutdown_delay"),
            priority=evaluation_priority(call.parameters.number("eval_priority")),
        )
    )
    evaluation = next(iter(commit.changes.written(Evaluation)), None)
    index = commit.index if evaluation else 0
    return write_response(stop_receipt(evaluation, index), index)


async def evaluate(call: Call) -> Response:
    body = call.body(EvaluateBody, optional=True)
    if body.job_id not in ("", call.subject):
        raise HttpError(400, "Job ID does not match name")
    commit = await call.server.submit(
        partial(evaluate_job, key=job_key(call), force_reschedule=body.eval_options.force_reschedule)
    )
    (evaluation,) = commit.changes.written(Evaluation)
    return write_response(registration_receipt(evaluation, evaluation.job_index, commit.index), commit.index)


async def revert(call: Call) -> Response:
    body = call.body(RevertBody)
    _require_same_job(call, body.job_id)
    state = call.server.working_state  # What the decision will see, since nothing is awaited before it.
    for earlier in state.job_history(job_key(call)) if state.job(job_key(call)) else ():
        if earlier.version == body.job_version:
            require_volumes(call, *earlier.task_groups)
    commit = await call.server.submit(
        partial(
            revert_job,
            key=job_key(call),
            version=body.job_version,
            expected_version=body.enforce_prior_version,
            is_privileged=is_privileged(call),
        )
    )
    return write_response(version_receipt(call.state, job_key(call), commit), commit.index)


async def set_stability(call: Call) -> Response:
    body = call.body(StabilityBody)
    _require_same_job(call, body.job_id)
    commit = await call.server.submit(
        partial(mark_stable, key=job_key(call), version=body.job_version, is_stable=body.stable)
    )
    return write_response({"Index": commit.index}, commit.index)


async def scale(call: Call) -> Response:
    body = call.body(ScaleBody)
    if body.target.get("Job", "") not in ("", call.subject):
        raise HttpError(400, "job ID in payload did not match URL")
    if body.target.get("Namespace", "") not in ("", call.namespace):
        raise HttpError(400, "namespace in payload did not match URL")
    if not body.target.get("Group"):
        raise HttpError(400, "missing task group name for scaling action")
    if body.error and body.count is not None:
        raise HttpError(400, "scaling action should not contain count if error is true")
    event = ScalingEvent(
        group=body.target["Group"],
        count=body.count,
        previous_count=0,
        message=body.message,
        error=body.error,
        meta=body.meta,
    )
    commit = await call.server.submit(
        partial(
            scale_job,
            key=job_key(call),
            event=event,
            expected_index=body.job_modify_index or None,
            policy_override=body.policy_override,
            is_privileged=is_privileged(call),
        )
    )
    (entry,) = commit.changes.written(JobEntry)
    evaluation = next(iter(commit.changes.written(Evaluation)), None)
    receipt = registration_receipt(evaluation, entry.history[0], commit.index)
    return write_response(receipt | {"KnownLeader": True}, commit.index)


def version_receipt(state: State, key: JobKey, commit: Commit) -> dict[str, Any]:
    """A job that only launches others gets no evaluation."""
    evaluation, stored = next(iter(commit.changes.written(Evaluation)), None), state.job(key)
    job_index = evaluation.job_index if evaluation else stored.job_modify_index if stored else commit.index
    return registration_receipt(evaluation, job_index, commit.index)


def evaluation_priority(given: int | None) -> int:
    """0 stands for the job's own."""
    if given and not 1 <= given <= MAX_PRIORITY:
        raise HttpError(400, f"Eval priority must be between 1 and {MAX_PRIORITY} inclusively")
    return given or 0


def _require_same_job(call: Call, job_id: str) -> None:
    if not job_id:
        raise HttpError(400, "JobID must be specified")
    if job_id != call.subject:
        raise HttpError(400, "Job ID does not match")
