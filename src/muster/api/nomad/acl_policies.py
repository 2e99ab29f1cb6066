"""/v1/acl/policy"""

from functools import partial

from muster.api.acl_calls import check_rules
from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.control.acl.links import Link
from muster.control.acl.policies import PolicyOrder, apply_policy, delete_policy
from muster.wire.acl import PolicyBody, binding_from_wire


async def put(call: Call) -> Response:
    body = call.body(PolicyBody)
    if body.name != call.subject:
        raise HttpError(400, "ACL policy name does not match request path")
    await check_rules(call, body.rules)
    order = PolicyOrder(name=body.name, description=body.description, rules=body.rules)
    bound_to = binding_from_wire(body.binding)
    commit = await call.server.submit(partial(apply_policy, order=order, bound_to=bound_to))
    return Response(200, {"X-Nomad-Index": str(commit.index)})


async def delete(call: Call) -> Response:
    commit = await call.server.submit(partial(delete_policy, link=Link(name=call.subject)))
    return Response(200, {"X-Nomad-Index": str(commit.index)})
