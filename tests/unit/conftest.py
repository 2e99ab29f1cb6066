import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from json import dumps
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

from muster.cli.main import main


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def muster(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, with NOMAD_ADDR at a port of our own where nothing listens."""
    for name in [name for name in os.environ if name.startswith(("NOMAD_", "CONSUL_", "MUSTER_"))]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NOMAD_ADDR", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        yield lambda *arguments: Result(main(list(arguments)), *capsys.readouterr())


class Canned(HTTPServer):
    """Gives the answers that a healthy agent cannot be made to give."""

    def __init__(self, address, family=socket.AF_INET):
        self.address_family = family
        self.answers = {}
        self.requests = []
        super().__init__(address, _Handler)

    def server_bind(self):
        self.socket.bind(self.server_address)

    def answer(self, target, body, status=200, headers=None):
        content = body if isinstance(body, bytes) else dumps(body).encode()
        lines = [f"HTTP/1.1 {status} Canned", f"Content-Length: {len(content)}"]
        lines += [f"{name}: {value}" for name, value in (headers or {}).items()]
        self.answers[target] = "\r\n".join([*lines, "", ""]).encode() + content


class _Handler(BaseHTTPRequestHandler):
    def reply(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers, body))
        answers = self.server.answers
        self.wfile.write(answers[self.path if self.path in answers else urlsplit(self.path).path])

    do_GET = do_PUT = do_DELETE = reply  # noqa: N815


@pytest.fixture
def serve():
    started = []

    def start(address=("127.0.0.1", 0), family=socket.AF_INET, tls=None):
        server = Canned(address, family)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        started.append(server)
        return server

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


@pytest.fixture
def agent(muster, serve, monkeypatch):
    server = serve()
    monkeypatch.setenv("NOMAD_ADDR", f"http://127.0.0.1:{server.socket.getsockname()[1]}")
    return server
