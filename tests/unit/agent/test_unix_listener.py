import asyncio
import socket

import uvloop

from muster.api.listener import serve_http
from muster.api.messages import Response


def test_a_unix_socket_is_served_under_any_host(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A socket's path has at most 107 bytes.

    async def answer(request):
        return Response(200, {}, f"{request.target} from [{request.client}]".encode())

    async def ask():
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind("api.sock")
            listener.listen()
            serving = asyncio.create_task(serve_http(listener, answer, max_connections_per_host=5))
            reader, writer = await asyncio.open_unix_connection("api.sock")
            writer.write(b"GET /v1/jobs HTTP/1.1\r\nHost: anything\r\nConnection: close\r\n\r\n")
            received = await reader.read()
            writer.close()
            serving.cancel()
            await asyncio.wait([serving])
            return received

    assert uvloop.run(ask()).endswith(b"/v1/jobs from []")
