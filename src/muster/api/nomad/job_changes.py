"""Stopping, scaling and evaluating a job that is stored already."""

from functools import partial

from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.nomad.jobs import job_key
from muster.api.nomad.reads import write_response
from muster.control.jobs import evaluate_job, scale_job, stop_job
from muster.model.evaluation import Evaluation
from muster.model.job_entry import JobEntry, ScalingEvent
from muster.wire.bodies import EvaluateBody, ScaleBody
from muster.wire.receipts import registration_receipt, stop_receipt


async def stop(call: Call) -> Response:
    commit = await call.server.submit(
        partial(
            stop_job,
            key=job_key(call),
            purge=call.parameters.flag("purge"),
            skip_shutdown_delay=call.parameters.flag("no_shutdown_delay"),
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
    if body.policy_override:
        raise HttpError(400, "PolicyOverride is not supported yet; change the group's scaling block")
    event = ScalingEvent(
        group=body.target["Group"],
        count=body.count,
        previous_count=0,
        message=body.message,
        error=body.error,
        meta=body.meta,
    )
    commit = await call.server.submit(
        partial(scale_job, key=job_key(call), event=event, expected_index=body.job_modify_index or None)
    )
    (entry,) = commit.changes.written(JobEntry)
    evaluation = next(iter(commit.changes.written(Evaluation)), None)
    receipt = registration_receipt(evaluation, entry.history[0], commit.index)
    return write_response(receipt | {"KnownLeader": True}, commit.index)
