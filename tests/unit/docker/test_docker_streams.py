"""What the engine streams: containers' output, and the news of a pull."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from muster.drivers.docker.engine import FRAME_HEAD, Engine
from muster.drivers.docker.logs import _split_frames, _split_lines
from muster.drivers.docker.pull import Pull
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.driver import DriverError
from muster.text.duration import MINUTE


@pytest.mark.parametrize(
    "time", ["01T23:30:00.000000012Z", "02T08:30:00.000000012+09:00", "01T20:00:00.000000012-03:30"]
)
def test_the_engines_time_zone_reaches_neither_the_log_nor_the_bookmark(time):
    line = f"2026-01-{time}  two words\n".encode()
    expected = (([("2026-01-01T23:30:00.000000012Z", b" two words\n")], []), b"")
    assert _split_lines(line) == _split_frames(FRAME_HEAD.pack(1, len(line)) + line) == expected


def test_a_message_of_any_length_only_fails_the_pull():
    async def answer(request):
        if request.path == "/version":
            return web.json_response({"ApiVersion": "1.44"})
        return web.json_response({"error": "x" * 4_000_000})

    async def scenario():
        (application := web.Application()).router.add_route("*", "/{path:.*}", answer)
        async with Server(application, host="127.0.0.1") as server:
            engine = Engine(DockerSettings(endpoint=f"tcp://127.0.0.1:{server.port}"), lambda: None)
            try:
                await engine.negotiate(MINUTE)
                with pytest.raises(DriverError, match="too long to read"):
                    await Pull("127.0.0.1:1/a:1", {}).run(engine, MINUTE)
            finally:
                await engine.close()

    asyncio.run(scenario())
