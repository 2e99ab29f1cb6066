"""Reading evaluations."""

from collections.abc import Iterator

from muster.api.call import Call
from muster.api.messages import Response
from muster.api.nomad.filters import matching, requested_filter
from muster.api.nomad.jobs import job_key
from muster.api.nomad.reads import (
    block_on_tables,
    list_response,
    page_by_age,
    query_meta,
    read_headers,
    read_record,
    read_response,
)
from muster.model.evaluation import Evaluation
from muster.wire.evaluation import evaluation_fields, evaluation_to_wire, related_evaluations


async def list_evaluations(call: Call) -> Response:
    keep = requested_filter(call, evaluation_fields)
    index = await block_on_tables(call, Evaluation)
    shown, headers = await page_by_age(call, _selected(call), index, keep)
    return await list_response(shown, evaluation_to_wire, headers)


async def count_evaluations(call: Call) -> Response:
    keep = requested_filter(call, evaluation_fields)
    index = await block_on_tables(call, Evaluation)
    prefix = call.parameters.text("prefix").lower()
    rows = [evaluation for evaluation in _selected(call) if evaluation.id.startswith(prefix)]
    count = len(await matching(call, rows, keep) if keep else rows)
    return read_response({"Count": count, **query_meta(index)}, index)


async def read_evaluation(call: Call) -> Response:
    with_related = call.parameters.flag("related")
    evaluation, index = await read_record(call, Evaluation, "eval not found")
    document = evaluation_to_wire(evaluation)
    if with_related and (related := related_evaluations(call.state, evaluation)):
        document["RelatedEvals"] = related
    return read_response(document, index)


async def list_of_job(call: Call) -> Response:
    def rows() -> list[Evaluation]:
        return list(call.state.evaluations.by("job", job_key(call)))

    index = await block_on_tables(call, Evaluation, witness=rows)
    newest_first = sorted(rows(), key=lambda evaluation: -evaluation.create_index)
    return await list_response(newest_first, evaluation_to_wire, read_headers(index))


def _selected(call: Call) -> Iterator[Evaluation]:
    job_id, status = call.parameters.text("job"), call.parameters.text("status")
    for evaluation in call.state.evaluations:
        if (
            call.shows(evaluation.namespace)
            and job_id in ("", evaluation.job_id)
            and status in ("", evaluation.status)
        ):
            yield evaluation
