"""/v1/internal/acl/authorize, by which a client asks what its own token may do."""

from typing import Any, cast, get_args

from muster.acl.consul_permissions import Level, Resource, Switch
from muster.api.call import Call
from muster.api.consul.reads import body_of
from muster.api.messages import HttpError, Response, json_response
from muster.wire.consul.acl_bodies import QuestionBody
from muster.wire.decode import printable

_MOST_QUESTIONS = 64  # As in Consul.


async def authorize(call: Call) -> Response:
    questions = body_of(call, list[QuestionBody])
    if len(questions) > _MOST_QUESTIONS:
        raise HttpError(400, f"Refusing to process more than {_MOST_QUESTIONS} authorizations at once")
    return json_response([_answer(call, each) for each in questions])


def _answer(call: Call, question: QuestionBody) -> dict[str, Any]:
    resource, name, level = question.resource, question.segment, cast(Level, question.access)
    if level not in ("read", "write") and (resource, level) != ("key", "list"):
        raise HttpError(400, f'Invalid access level "{printable(level)}" for "{printable(resource)}"')
    if resource in get_args(Switch):
        is_allowed = call.may.consul.cluster(cast(Switch, resource), level)
    elif resource in get_args(Resource):
        is_allowed = call.may.consul.allows(cast(Resource, resource), name, level)
    else:
        raise HttpError(400, f'Invalid ACL resource requested: "{printable(resource)}"')
    return {"Resource": resource, **({"Segment": name} if name else {}), "Access": level, "Allow": is_allowed}
