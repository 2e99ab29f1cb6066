"""Has the leader answer a request, be it this agent or another."""

from collections.abc import Awaitable, Callable

from muster.api.call import Call
from muster.api.forwarding import Face, forward, forward_from_node, with_wait
from muster.api.messages import HttpError, Request, Response, Stream
from muster.rpc.calls import CallError
from muster.server.leadership import LONG_DOUBT, Leadership
from muster.server.server import Server
from muster.store.store import StoreError
from muster.text.duration import MILLISECOND, SECOND

ELECTION_PATIENCE = 5 * SECOND
_HOPELESS_LAG = 3 * SECOND  # Longer than an election among etcd's own members.
_LOOK_INTERVAL = 100 * MILLISECOND
_MOST_ATTEMPTS = 3

AnswerHere = Callable[[Call], Awaitable[Response]]


async def ask_leader(
    call: Call, face: Face, answer_here: AnswerHere, *, is_read: bool = False, instead: Request | None = None
) -> Response:
    """Another agent is sent `instead`, if that is given. A read is asked again if the leader changes."""
    server, node = call.agent.server, call.agent.node
    if server is None:
        assert node, "an agent has a role"
        return await forward_from_node(call.with_request(instead) if instead else call, node, face)
    for _ in range(_MOST_ATTEMPTS):
        if leadership := server.leadership or await _await_leader(server, call, is_read=is_read):
            if response := await _answer_as_leader(call, leadership, answer_here, is_read=is_read):
                return response
        else:
            try:
                return await forward(server.liaison, instead or call.request, face)
            except CallError as error:
                if not is_read or error.status != 503:
                    raise
        if is_read:
            # A blocking query may end early, and must not wait twice.
            call = call.with_request(with_wait(call.request, MILLISECOND))
    raise CallError(503, "No cluster leader: it has changed again and again")


async def _answer_as_leader(
    call: Call, leadership: Leadership, answer_here: AnswerHere, *, is_read: bool
) -> Response | None:
    """None if this server turns out not to lead, and has changed nothing."""
    # A read is judged afterwards, since the process may have been frozen at any point of it.
    try:
        if call.parameters.has("consistent"):  # A transaction that only reads is no GET.
            await leadership.tenure.confirm()
        response = await answer_here(call)
    except (HttpError, StoreError):
        if is_read and call.server.leadership is not leadership:
            return None
        raise
    if not is_read or call.server.leadership is leadership:
        return response
    if isinstance(response.body, Stream):
        await response.body.aclose()
    return None


async def _await_leader(server: Server, call: Call, *, is_read: bool) -> Leadership | None:
    """None once another server leads and can be asked."""
    council, steady = server.council, call.agent.runtime.steady
    deadline, has_waited = steady() + ELECTION_PATIENCE, False
    # An agent that has forwarded a read asks the next leader by itself, unless it is given an answer first.
    hopeless = LONG_DOUBT if is_read and call.request.is_forwarded else _HOPELESS_LAG
    while not server.leads:
        if server.liaison.is_connected and not call.request.is_forwarded:
            return None
        if steady() > deadline or (has_waited and council.trouble and council.lag > hopeless):
            is_known = council.leader not in (None, council.own)
            cause = council.trouble or (is_known and server.liaison.trouble) or "an election is under way"
            raise CallError(503, f"No cluster leader: {cause}")
        await server.changed.wait(_LOOK_INTERVAL)  # A lease is renewed without a sound.
        has_waited = True
    return server.leadership
