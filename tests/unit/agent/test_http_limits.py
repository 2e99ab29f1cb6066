"""While one client dawdles or takes too much, another is served. Real sockets, on loopback."""

import asyncio
import socket
import ssl
from contextlib import asynccontextmanager, suppress

import pytest
import uvloop

from muster.api.listener import serve_http
from muster.api.messages import MAX_BODY_BYTES, Response
from muster.api.room import Room
from muster.api.visits import Patience
from muster.rpc.tls_layer import TlsTerms
from tests.harness.certificates import Authority, client_context

HOT = "/v1/health/service/"
RUDE, OTHER = "127.0.0.2", "127.0.0.3"
ENDLESS = dict.fromkeys(("idle", "head", "body", "reader"), 3600)
LARGE = bytes(16 << 20)  # More than the system's buffers take.


def head(path, method="GET", **fields):
    lines = [f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items()]
    return f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{''.join(lines)}\r\n".encode()


class Client:
    def __init__(self, reader, writer):
        self.reader, self.writer, self.send = reader, writer, writer.write

    async def reply(self):
        lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().lower()
        length = int(lines.partition("content-length: ")[2].split()[0])
        return int(lines.split()[1]), await self.reader.readexactly(length)

    async def status(self, request):
        self.send(request)
        return (await self.reply())[0]

    async def until_closed(self):
        with suppress(OSError):
            return await self.reader.read()
        return b""


class WatchedRoom(Room):
    """Tells when the server lets go of a connection, which a client that reads nothing cannot see."""

    def __init__(self, *limits):
        super().__init__(*limits)
        self.left, discard = asyncio.Queue(), self.crowd.discard
        self.crowd.discard = lambda host, visit: (discard(host, visit), self.left.put_nowait(host))


class Site:
    def __init__(self, port, context, room):
        self.port, self.context, self.room = port, context, room
        self.parked, self.released = asyncio.Queue(), asyncio.Event()
        self.answered, self.clients = 0, []

    async def answer(self, request):
        self.answered += 1
        if "park" in request.target:
            self.parked.put_nowait(None)
            await self.released.wait()
        return Response(200, {}, LARGE if "large" in request.target else b"%d" % len(request.body))

    async def connect(self, host, *, shakes_hands=True):
        context = self.context if shakes_hands else None
        streams = await asyncio.open_connection("127.0.0.1", self.port, local_addr=(host, 0), ssl=context)
        self.clients.append(Client(*streams))
        return self.clients[-1]

    async def park(self, host, body=b""):
        client = await self.connect(host)
        client.send(head("/park", "PUT", Content_Length=len(body)) + body)
        await self.parked.get()
        return client


@pytest.fixture(scope="module")
def contexts(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("tls"))
    own = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    own.load_cert_chain(*authority.issue("server"))
    return own, client_context(authority.file)


@pytest.fixture(params=["plain", "tls"])
def serving(request, contexts):
    own, trusting = contexts if request.param == "tls" else (None, None)

    @asynccontextmanager
    async def serving(room=(100,), handshake=0, may_send_large=None, **patience):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            site = Site(listener.getsockname()[1], trusting, WatchedRoom(*room))
            task = asyncio.create_task(
                serve_http(
                    listener,
                    site.answer,
                    max_connections_per_host=0,
                    version=lambda: 1,
                    tls=lambda: own and TlsTerms(context=own, handshake_seconds=handshake),
                    may_send_large=may_send_large,
                    room=site.room,
                    patience=Patience(**ENDLESS | patience),
                )
            )
            try:
                async with asyncio.timeout(60):
                    yield site
            finally:
                for client in site.clients:
                    client.writer.transport.abort()
                task.cancel()
                await asyncio.wait([task])

    return serving


DAWDLES = {
    "says nothing": ("idle", b""),
    "idles after a hot read": ("idle", head(HOT + "a")),
    "idles after another read": ("idle", head("/v1/jobs")),
    "stops in the request line": ("head", b"GET /v1/jo"),
    "stops in the headers": ("head", head(HOT + "a")[:-2]),
    "stops in the body": ("body", head("/v1/jobs", "PUT", Content_Length=2) + b"{"),
    "does not read a hot answer": ("reader", head(HOT + "large")),
    "does not read another answer": ("reader", head("/large")),
}


@pytest.mark.parametrize(("limit", "sent"), DAWDLES.values(), ids=DAWDLES)
def test_who_dawdles_holds_up_nobody_and_is_dropped_by_the_limit_for_it(serving, limit, sent):
    async def scene():
        async with serving() as site:
            (await site.connect(RUDE)).send(sent)
            other = await site.connect(OTHER)
            assert [await other.status(head(path)) for path in (HOT + "a", "/v1/jobs")] == [200, 200]
            assert site.room.left.empty()
        async with serving(**{limit: 0.02}) as site:
            with suppress(OSError):  # It may be dropped even sooner.
                (rude := await site.connect(RUDE)).send(sent)
            if limit == "body":
                assert (await rude.reply())[0] == 408
            else:
                assert await site.room.left.get() == RUDE

    uvloop.run(scene())


def test_headers_that_trickle_in_gain_no_time(serving):
    async def scene():
        async with serving(head=0.05) as site:
            rude = await site.connect(RUDE)
            rude.send(b"GET /")
            for _ in range(15_000):  # Below every limit of size.
                if not site.room.left.empty() or rude.writer.is_closing():
                    return
                rude.send(b"a")
                await asyncio.sleep(0.002)
            pytest.fail("it was never dropped")

    uvloop.run(scene())


@pytest.mark.parametrize("path", [HOT + "park", "/park"])
def test_a_parked_query_outlasts_every_limit_of_time(serving, path):
    async def scene():
        async with serving(head=0.01, reader=0.01) as site:
            (patient := await site.connect(OTHER)).send(head(path))
            await site.parked.get()
            (await site.connect(RUDE)).send(b"GET")
            assert await site.room.left.get() == RUDE
            site.released.set()
            assert await patient.reply() == (200, b"0")

    uvloop.run(scene())


@pytest.mark.parametrize("serving", ["tls"], indirect=True)
def test_a_handshake_that_stalls_holds_up_nobody_and_is_dropped(serving):
    async def scene():
        async with serving() as site:
            (await site.connect(RUDE, shakes_hands=False)).send(b"\x16\x03\x01")
            other = await site.connect(OTHER)
            assert [await other.status(head(HOT + "a")) for _ in range(3)] == [200] * 3
            assert site.answered == 1  # The short cut works under TLS.
        async with serving(handshake=0.01) as site:
            rude = await site.connect(RUDE, shakes_hands=False)
            rude.send(b"\x16\x03\x01")
            assert await rude.until_closed() == b""

    uvloop.run(scene())


def test_headers_without_end_are_cut_off(serving):
    async def scene():
        async with serving() as site:
            rude, other = await site.connect(RUDE), await site.connect(OTHER)
            rude.send(
                b"GET / HTTP/1.1\r\n" + b"".join(b"a%d: %s\r\n" % (n, b"x" * 15_000) for n in range(100))
            )
            assert await site.room.left.get() == RUDE
            assert await other.status(head("/", A="x" * 15_000, B="x" * 15_000)) == 200

    uvloop.run(scene())


def test_a_large_request_that_is_sent_ahead_waits_for_its_turn(serving):
    async def scene():
        async with serving() as site:
            client = await site.park(OTHER)
            client.send(head("/", "PUT", Content_Length=1 << 20) + bytes(1 << 20) + head("/"))
            assert await (await site.connect(RUDE)).status(head("/")) == 200
            site.released.set()
            assert [(await client.reply())[1] for _ in range(3)] == [b"0", b"1048576", b"0"]

    uvloop.run(scene())


def test_when_all_connections_are_taken_the_largest_holder_gives_one_up(serving):
    async def scene():
        async with serving(room=(4,)) as site:
            early = await site.connect(OTHER)
            assert await early.status(head("/")) == 200
            hogs = [await site.park(RUDE) for _ in range(3)]
            assert await (await site.connect("127.0.0.4")).status(head("/")) == 200
            assert await hogs[0].until_closed() == b""
            assert await early.status(head("/")) == 200
            site.released.set()
            assert [(await each.reply())[0] for each in hogs[1:]] == [200, 200]

    uvloop.run(scene())


def test_bodies_have_a_share_for_each_client_and_a_total_that_leaves_room_for_small_ones(serving):
    body = bytes(100_000)
    large, small = (
        head("/", "PUT", Content_Length=len(body)) + body,
        head("/", "PUT", Content_Length=1) + b"x",
    )

    async def scene():
        async with serving(room=(100, 4 * len(body))) as site:
            holders = [await site.park(RUDE, body)]
            assert await (await site.connect(RUDE)).status(large) == 429
            assert await (await site.connect(OTHER)).status(large) == 200
            holders += [await site.park(f"127.0.1.{number}", body) for number in (1, 2, 3)]
            assert await (await site.connect(OTHER)).status(large) == 503
            assert await (await site.connect(OTHER)).status(small) == 200
            site.released.set()
            assert [(await each.reply())[0] for each in holders] == [200] * 4
            assert await (await site.connect(RUDE)).status(large) == 200

    uvloop.run(scene())


def test_a_snapshots_allowance_is_decided_before_its_body_is_read(serving):
    path, size = "/v1/operator/snapshot", MAX_BODY_BYTES + 1

    async def is_manager(request):
        return "x-nomad-token" in request.headers

    async def scene():
        async with serving(may_send_large=is_manager) as site:
            assert await (await site.connect(RUDE)).status(head(path, "PUT", Content_Length=size)) == 403
            chunked = b"%x\r\n%s\r\n0\r\n\r\n" % (size, bytes(size))
            for fields, status in (({}, 403), ({"X_Nomad_Token": "t"}, 200)):
                request = head(path, "PUT", Transfer_Encoding="chunked", **fields) + chunked
                assert await (await site.connect(OTHER)).status(request) == status

    uvloop.run(scene())
