"""Join tokens, with which a new node is let in."""

from functools import partial
from typing import Any

from msgspec import Struct, field

from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.needs import in_nomad
from muster.api.nomad.reads import write_response
from muster.api.routing import Route
from muster.control.joining import invite
from muster.model.node_pool import ALL, DEFAULT, NAME_RULE, is_pool_name
from muster.model.token import Invitation, digest_of
from muster.server.node_limits import LONGEST_NAME
from muster.text.duration import MINUTE, format_duration, parse_duration
from muster.wire.decode import printable

_DEFAULT_TTL = 5 * MINUTE  # As in Nomad.


class _Body(Struct, rename="pascal"):
    ttl: Any = field(default=0, name="TTL")  # Nanoseconds, or a text such as "15m".
    node_name: str = ""
    node_pool: str = ""


async def create(call: Call) -> Response:
    if not call.agent.door.is_closed:
        raise HttpError(400, "ACL support disabled: without ACLs, a node needs no join token")
    body = call.body(_Body, optional=True)
    pool = body.node_pool or DEFAULT
    if not is_pool_name(pool):
        raise HttpError(400, f'NodePool "{printable(pool)}" must be {NAME_RULE}')
    if len(body.node_name) > LONGEST_NAME or not body.node_name.isprintable():
        raise HttpError(400, f"NodeName must be at most {LONGEST_NAME} printable characters")
    invitation = Invitation(node_name=body.node_name, node_pool="" if pool == ALL else pool)
    ttl = _lifetime(body.ttl, longest=call.server.settings.token_lifetimes[1])
    secret = call.agent.runtime.unguessable(32).hex()
    decide = partial(invite, invitation=invitation, secret_digest=digest_of(secret), ttl=ttl)
    return write_response({"JWT": secret}, (await call.server.submit(decide)).index)


def _lifetime(given: object, longest: int) -> int:
    try:
        ttl = parse_duration(given or "0s") if isinstance(given, str) else given
    except ValueError as error:
        raise HttpError(400, f"TTL: {printable(str(error), 200)}") from None
    if type(ttl) is not int or ttl < 0:
        raise HttpError(400, 'TTL must be a duration such as "15m", or nanoseconds, and not negative')
    if ttl > longest:
        raise HttpError(400, f"TTL is over acl.token_max_expiration_ttl, {format_duration(longest)}")
    return ttl or min(_DEFAULT_TTL, longest)


ROUTES = (
    Route("PUT", "/v1/acl/identity/client-introduction-token", create, needs=in_nomad("node", "write")),
)
