"""What Nomad's and Consul's routes for ACLs do alike."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from muster.acl.rule_text import parse_rules
from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.routing import Route
from muster.control.acl.bootstrap import bootstrap
from muster.control.acl.checks import check_uuid
from muster.control.acl.tokens import TokenOrder, create_token
from muster.hcl.errors import HclError
from muster.model.token import SECRET_BYTES, Bootstrap, Token, digest_of, secret_from
from muster.wire.acl import BootstrapBody

RESET_FILE = "acl-bootstrap-reset"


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
    return (await call.server.submit(decide)).changes.written(Token)[0], secret


async def issue_first_token(call: Call) -> tuple[Token, str]:
    secret = new_secret(call, call.body(BootstrapBody, optional=True).bootstrap_secret, "BootstrapSecret")
    reset_index = 0
    if Bootstrap.key in call.state.bootstraps:
        reset_index = await call.agent.runtime.offload(partial(_reset_index, call.agent.about.data_dir))
    commit = await call.server.submit(partial(bootstrap, digest=digest_of(secret), reset_index=reset_index))
    return commit.changes.written(Token)[0], secret


async def check_rules(call: Call, rules: str) -> int:
    """How many there are."""
    try:
        return len(await call.compute(partial(parse_rules, rules), len(rules)))
    except HclError as error:
        raise HttpError(400, f"Failed to parse ACL rules: {error}") from None


def own_token(call: Call) -> Token | None:
    """None for a workload."""
    standing = call.held.standing if call.held else None
    return call.state.tokens.get(standing.accessor_id) if standing and not standing.workload else None


def _reset_index(data_dir: str) -> int:
    """0 if there is none. Nomad's place for the file counts, and so does Consul's."""
    for path in (Path(data_dir, "server", RESET_FILE), Path(data_dir, RESET_FILE)):
        try:
            text = path.read_bytes().strip() if path.is_file() else None
        except OSError as error:
            raise HttpError(400, f"the leader cannot read its {RESET_FILE}: {error.strerror}") from None
        if text is not None:
            if not (text.isdigit() and len(text) < 20):
                raise HttpError(400, f"the leader's {RESET_FILE} must hold the reset index and nothing else")
            return int(text)
    return 0
