"""Routes of Nomad's that Muster lacks, and that would otherwise be taken for another."""

from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.needs import MANAGEMENT
from muster.api.nomad.access import to_change
from muster.api.routing import Route


async def _refuse_tags(call: Call) -> Response:
    raise HttpError(400, 'Muster has no version tags; for a job whose id ends in "/tag", write "%2Ftag"')


async def _refuse_deletion(call: Call) -> Response:
    raise HttpError(400, "Muster does not support deleting evaluations; stop their job instead")


ROUTES = (
    Route("PUT", "/v1/job/{}/tag", _refuse_tags, needs=to_change("tag-job-version")),
    Route("DELETE", "/v1/job/{}/tag", _refuse_tags, needs=to_change("tag-job-version")),
    Route("DELETE", "/v1/evaluations", _refuse_deletion, needs=MANAGEMENT),
)
