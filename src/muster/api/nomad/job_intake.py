"""Requests that carry a job: parse, validate, plan and register."""

import asyncio
import secrets
import sys
from functools import partial
from typing import Any

from msgspec.structs import replace

from muster.api.call import Call
from muster.api.messages import HttpError, Response, json_response
from muster.api.nomad.job_changes import evaluation_priority, version_receipt
from muster.api.nomad.jobs import encoded_size
from muster.api.nomad.reads import write_response
from muster.control.jobs import plan_job, register_job
from muster.hcl.errors import HclError
from muster.jobspec.admit import Admitted, admit_job
from muster.jobspec.defaults import canonical_document
from muster.jobspec.diff import annotate_plan, diff_jobs
from muster.jobspec.errors import JobError
from muster.jobspec.parse.job_file import parse_job_file
from muster.jobspec.parse.variables import is_json
from muster.model.job import Job
from muster.model.job_entry import Submission
from muster.scheduler.evaluate import CHANGES_PER_PASS
from muster.scheduler.plan import Plan
from muster.text.decoding import clean
from muster.wire.bodies import JobBody, ParseBody
from muster.wire.decode import decode_request
from muster.wire.job import job_to_wire
from muster.wire.plan import plan_to_wire, updates_in_words
from muster.wire.receipts import warnings_text

MAX_SUBMISSION_BYTES = 1_000_000

_SOURCE_DROPPED = f"the job's source is larger than {MAX_SUBMISSION_BYTES} bytes, so it is not kept"


async def parse(call: Call) -> Response:
    def work() -> dict[str, Any]:
        body = decode_request(call.request.body, ParseBody)
        if not body.job_hcl:
            raise HttpError(400, "Job spec is empty")
        # No files are handed in, so a job cannot read this machine's.
        document = parse_job_file(
            clean(body.job_hcl),
            "input.hcl",
            random_bytes=secrets.token_bytes,
            variable_files=[("variables.hcl", clean(body.variables))] if body.variables else (),
        )
        if not body.canonicalize:
            return document
        if is_json(clean(body.job_hcl)):  # Nothing has checked its types yet, and admission does.
            return job_to_wire(admit_job(document).job, status="", modify_index=0)
        return canonical_document(document)

    try:
        # However short the text, its loops may be long.
        return json_response(await call.agent.runtime.offload(work))
    except HclError as error:
        raise HttpError(400, f"Failed to parse job: {error}") from None


async def validate(call: Call) -> Response:
    verdict = {"DriverConfigValidated": True, "Error": "", "ValidationErrors": None, "Warnings": ""}
    try:
        _, admitted = await _admit(call)
    except JobError as error:
        return json_response(verdict | {"Error": str(error), "ValidationErrors": error.problems})
    return json_response(verdict | {"Warnings": warnings_text(admitted.warnings)})


async def plan(call: Call) -> Response:
    body, admitted = await _admit(call)
    old, new, planned = await _dry_run(call, admitted.job)

    def annotated_diff() -> dict[str, Any]:
        diff = diff_jobs(old, new, contextual=True)
        annotate_plan(diff, old, new, updates_in_words(planned))
        return diff

    diff = await call.compute(annotated_diff, encoded_size(old, new)) if body.diff else None
    index = old.job_modify_index if old else 0
    return write_response(plan_to_wire(planned, diff, index, admitted.warnings), index)


async def _dry_run(call: Call, job: Job) -> tuple[Job | None, Job, Plan]:
    """In slices. If the job or the nodes change under it, it starts again, and at last does not pause."""
    state = call.state
    for budget in (CHANGES_PER_PASS, CHANGES_PER_PASS, sys.maxsize):
        old, nodes_index = state.job(job.key), state.nodes.index
        run = plan_job(state, call.server.moment(), job)
        while state.job(job.key) is old and state.nodes.index == nodes_index:
            if run.advance(budget):
                assert run.job is not None
                return old, run.job, run.plan
            await asyncio.sleep(0)
    raise AssertionError("a run without a budget ends at once")


async def register(call: Call) -> Response:
    body, admitted = await _admit(call)
    if body.preserve_resources:
        raise HttpError(400, "PreserveResources is not supported yet")
    warnings = admitted.warnings
    submission = None
    if (given := body.submission) and given.source:
        texts = (
            given.source,
            given.variables,
            given.format,
            *given.variable_flags,
            *given.variable_flags.values(),
        )
        if sum(len(text.encode()) for text in texts) > MAX_SUBMISSION_BYTES:
            warnings = (*warnings, _SOURCE_DROPPED)
        else:
            submission = Submission(
                version_key=admitted.job.version_key,
                source=given.source,
                format=given.format,
                variables=given.variables,
                variable_flags=given.variable_flags,
            )
    commit = await call.server.submit(
        partial(
            register_job,
            job=admitted.job,
            submission=submission,
            expected_index=body.job_modify_index if body.enforce_index else None,
            preserve_counts=body.preserve_counts,
            priority=evaluation_priority(body.eval_priority),
        )
    )
    receipt = version_receipt(call.state, admitted.job.key, commit)
    return write_response(receipt | {"Warnings": warnings_text(warnings)}, commit.index)


async def _admit(call: Call) -> tuple[JobBody, Admitted]:
    region = call.agent.about.region

    def work() -> tuple[JobBody, Admitted]:
        body = decode_request(call.request.body, JobBody)
        if body.job is None:
            raise HttpError(400, "Job must be specified")
        return body, admit_job(body.job, region=region)

    body, admitted = await call.compute(work, len(call.request.body))
    job = admitted.job
    if call.subject not in ("", job.id):
        raise HttpError(400, "Job ID does not match name")
    # As in Nomad, what the request says wins over what the job says, and "global" is any region.
    if not call.parameters.text("region"):
        named = body.region or job.region
        call.require_region("" if named == "global" else named)
    namespace = call.parameters.text("namespace") or body.namespace or job.namespace
    return body, Admitted(replace(job, namespace=namespace, region=region), admitted.warnings)
