"""The event stream: a line of JSON for each index that has events."""

import asyncio
from collections.abc import AsyncGenerator
from functools import cache, partial
from itertools import groupby
from operator import attrgetter

import msgspec

from muster.acl.permissions import Permissions
from muster.api.call import Call
from muster.api.messages import JSON, Response, Stream
from muster.api.needs import MANAGEMENT
from muster.api.nomad.access import namespaces_meant
from muster.rpc.calls import CallError
from muster.server.event_log import FellBehindError
from muster.server.leadership import LONG_DOUBT
from muster.text.duration import SECOND
from muster.wire.event import STREAM_TOPIC, Event
from muster.wire.event_topics import Interest

HEARTBEAT_INTERVAL = 10 * SECOND

_HEARTBEAT = b"{}\n"
_CHUNK_BYTES = 64 * 1024  # Takes a few milliseconds to encode.
_TOO_SLOW = "this reader fell too far behind; connect again with the index after the last one that it got"
# Any other topic, and "*", takes a management token.
_NEEDS = {
    **dict.fromkeys(
        ("Allocation", "Deployment", "Evaluation", "Job", "Service", "CSIPlugin"), "namespace:read-job"
    ),
    "CSIVolume": "namespace:csi-read-volume",
    "HostVolume": "namespace:host-volume-read",
    "Node": "node:read",
    "Operator": "operator:read",
}


async def stream_events(call: Call) -> Response:
    # The stream ends when the token's permissions change, so each verdict holds as long as it does.
    is_allowed = cache(partial(_is_allowed, call.may))
    interest = Interest(call.parameters.all("topic"), call.namespace, is_allowed)
    for topic in interest.named:
        verdicts = [call.sees(is_allowed(topic, namespace)) for namespace in namespaces_meant(call)]
        call.require(any(verdicts), f'{_NEEDS.get(topic, MANAGEMENT.text)}, for the topic "{topic}"')
    # Opened before the headers go out, since a client reads its lists as soon as it has them.
    backlog, index = call.server.events.open(interest, call.parameters.number("index"))
    chunks = _chunks(call, interest, backlog, index)
    return Response(200, {"Content-Type": JSON, "Cache-Control": "no-cache"}, Stream(chunks, chunks))


def _is_allowed(may: Permissions, topic: str, namespace: str) -> bool:
    if topic == "Service":
        return may.nomad.services_in(namespace)
    match _NEEDS.get(topic, "").partition(":"):
        case ("namespace", _, capability):
            return may.nomad.namespace(namespace, capability)
        case (("node" | "operator") as kind, _, level):
            return may.nomad.cluster(kind, level)
    return may.is_management or topic == STREAM_TOPIC


async def _chunks(
    call: Call, interest: Interest, events: list[Event], index: int
) -> AsyncGenerator[bytes, None]:
    clock = call.agent.runtime.steady
    heartbeat_due, allows_stale = 0, call.parameters.switch("stale")
    while True:
        if not allows_stale and call.server.council.lag > LONG_DOUBT:
            # Heartbeats would pass for "nothing has happened", while another server may lead.
            cause = f"No cluster leader: {call.server.stale_reason}"
            yield msgspec.json.encode({"Error": cause}) + b"\n"
            raise CallError(503, cause)
        if clock() >= heartbeat_due:
            heartbeat_due = clock() + HEARTBEAT_INTERVAL
            yield _HEARTBEAT
        async for chunk in _lines(call, events):
            yield chunk
        await asyncio.sleep(0)
        try:
            batch = await call.server.events.read(index, heartbeat_due - clock())
        except FellBehindError:
            yield msgspec.json.encode({"Error": _TOO_SLOW}) + b"\n"
            raise CallError(429, _TOO_SLOW) from None
        events = list(filter(interest.in_event, batch.events)) if batch else []
        index = batch.last_index + 1 if batch else index


async def _lines(call: Call, events: list[Event]) -> AsyncGenerator[bytes, None]:
    """One index is one line however long, so that a reader that has the line can resume after it."""
    pending = bytearray()
    for index, of_index in groupby(events, attrgetter("index")):
        pending += b'{"Index":%d,"Events":[' % index
        for position, event in enumerate(of_index):
            encoded = event.encoded or await call.compute(event.encode, event.size)
            pending += b"," + encoded if position else encoded
            while len(pending) >= _CHUNK_BYTES:
                yield bytes(pending[:_CHUNK_BYTES])
                del pending[:_CHUNK_BYTES]
                await asyncio.sleep(0)
        pending += b"]}\n"
    if pending:
        yield bytes(pending)
