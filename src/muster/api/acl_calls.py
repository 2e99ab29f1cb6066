"""What Nomad's and Consul's routes for ACLs do alike."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Literal

from muster.acl.rule_text import parse_rules
from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.needs import Need
from muster.api.routing import Route
from muster.control.acl.checks import check_uuid
from muster.control.acl.tokens import TokenOrder, create_token
from muster.hcl.errors import HclError
from muster.model.token import SECRET_BYTES, Token, digest_of, secret_from

_METHODS: tuple[Literal["GET", "PUT", "DELETE"], ...] = ("GET", "PUT", "DELETE")


def only_with_acls(routes: Iterable[Route], status: int) -> Iterator[Route]:
    """In the words by which tools recognize that everything is allowed."""

    async def answer(route: Route, call: Call) -> Response:
        if not call.agent.door.is_closed:
            raise HttpError(status, "ACL support disabled")
        return await route.handler(call)

    return (route._replace(handler=partial(answer, route)) for route in routes)


def new_secret(call: Call, chosen: str = "", field: str = "SecretID") -> str:
    if not chosen:
        return secret_from(call.agent.runtime.unguessable(SECRET_BYTES))
    check_uuid(chosen, field)
    if chosen in call.state.tokens:
        raise HttpError(400, f"Invalid Token: {field} is already in use, as an accessor")
    return chosen


async def issue_token(call: Call, order: TokenOrder, chosen_secret: str = "") -> tuple[Token, str]:
    """The token and its secret, which is never seen again."""
    secret, lifetimes = new_secret(call, chosen_secret), call.server.settings.token_lifetimes
    decide = partial(create_token, order=order, digest=digest_of(secret), lifetimes=lifetimes)
    token = (await call.server.submit(decide)).changes.written(Token)[0]
    call.record = token.accessor_id
    return token, secret


async def check_rules(call: Call, rules: str) -> None:
    try:
        await call.compute(partial(parse_rules, rules), len(rules))
    except HclError as error:
        raise HttpError(400, f"Failed to parse ACL rules: {error}") from None


def own_token(call: Call) -> Token | None:
    """None for a workload, and for the anonymous token before the bootstrap."""
    standing = call.held.standing if call.held else None
    return call.state.tokens.get(standing.accessor_id) if standing and not standing.workload else None


def lacking(feature: str, needs: Need, *paths: str) -> Iterator[Route]:
    async def refuse(call: Call) -> Response:
        raise HttpError(400, f"Muster does not support {feature}")

    for path in paths:
        yield from (Route(method, path, refuse, "agent", needs=needs) for method in _METHODS)
