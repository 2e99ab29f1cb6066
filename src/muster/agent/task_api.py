"""Hands the API to the node, which serves it on a socket for each task."""

import socket

from msgspec.structs import replace

from muster.api.http_api import HttpApi
from muster.api.listener import serve_http
from muster.api.messages import Request, Response
from muster.node.node import LocalNode


def offer_task_api(node: LocalNode, api: HttpApi, max_connections: int) -> None:
    """Each task is one client. Its requests have `is_from_task`."""

    async def serve(listener: socket.socket, client: str) -> None:
        async def answer(request: Request) -> Response:
            return await api.answer(replace(request, is_from_task=True, client=client))

        await serve_http(listener, answer, max_connections_per_host=max_connections)

    if node.task_sockets:
        node.task_sockets.offer(serve)
