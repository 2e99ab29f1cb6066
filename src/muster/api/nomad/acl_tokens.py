"""Bootstrapping, and /v1/acl/token."""

from functools import partial

from muster.api.acl_calls import issue_first_token, issue_token
from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.nomad.reads import write_response
from muster.control.acl.tokens import delete_token, update_token
from muster.model.token import Token
from muster.wire.acl import TokenBody, token_from_wire, token_to_wire


async def bootstrap(call: Call) -> Response:
    return _written(call, *await issue_first_token(call))


async def put(call: Call) -> Response:
    order = token_from_wire(call.body(TokenBody))
    if call.subject not in ("", order.accessor_id):
        raise HttpError(400, "ACL token accessor does not match request path")
    if not order.accessor_id:
        return _written(call, *await issue_token(call, order))
    commit = await call.server.submit(partial(update_token, order=order))
    return _written(call, commit.changes.written(Token)[0])


async def delete(call: Call) -> Response:
    commit = await call.server.submit(partial(delete_token, accessor_id=call.subject))
    return Response(200, {"X-Nomad-Index": str(commit.index)})


def _written(call: Call, token: Token, secret: str = "") -> Response:
    return write_response(token_to_wire(call.state, token, secret), token.modify_index)
