"""Whatever the frame, a link gives a message of the protocol or ends with its cause."""

import asyncio
from types import SimpleNamespace

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from muster.drivers.supervisor import protocol
from muster.rpc.link import Link
from muster.rpc.transport import LinkError
from tests.fuzz.fuzzing import RANDOMS, damaged, fuzz, soup
from tests.fuzz.nonsense import MESSAGE_TYPES, Nonsense
from tests.fuzz.values import TEXTS, json_of

# MessagePack's openings of lists, maps, strings and extensions, with the largest lengths.
BYTES = st.binary(max_size=3) | st.sampled_from(
    [b"\x91", b"\x81\xa1a", *(bytes([mark]) + b"\xff" * 4 for mark in b"\xc6\xc9\xdb\xdd\xdf\xd6")]
)


def frame_of(message):
    frames = []
    Link(SimpleNamespace(peer="a", send=frames.append)).send(message)
    return frames[0]


async def received(frame):
    frames = [frame]

    async def receive():
        if not frames:
            raise LinkError("peer has closed the connection")
        return frames.pop()

    try:
        return await Link(SimpleNamespace(peer="peer", receive=receive)).receive()
    except LinkError as error:
        assert "peer" in str(error)


@fuzz(8)
@given(RANDOMS)
def test_every_message_comes_back_from_its_frame(random):
    for kind in MESSAGE_TYPES:
        message = Nonsense(random).message([kind])
        assert asyncio.run(received(frame_of(message))) == message


@fuzz(80)
@given(RANDOMS, st.data())
def test_damaged_frames(random, data):
    frame = data.draw(damaged([frame_of(Nonsense(random).message())], BYTES))
    if (message := asyncio.run(received(frame))) is not None:
        assert type(message) in MESSAGE_TYPES
        msgspec.msgpack.encode(message)


@fuzz(60)
@given(
    damaged([b'{"call": "stop", "id": "a/b/0", "timeout_ns": 5}'], BYTES | soup('[{"\\9e', 3).map(str.encode))
)
def test_any_line_to_the_supervisor_is_a_request_or_refused(line):
    try:
        request = protocol.decode(line)
    except ValueError as error:
        assert str(error)
    else:
        assert protocol.encode({"number": request.get("call")}).count(b"\n") == 1


@fuzz(30)
@given(json_of(TEXTS | st.just("\udc80"), TEXTS))
def test_a_request_to_the_supervisor_comes_back_from_its_one_line(value):
    line, rest = protocol.encode({"a": value}).split(b"\n")
    assert (protocol.decode(line), rest) == ({"a": value}, b"")
