"""A plain HTTP client that shares no code with the product."""

import http.client
import json
import ssl
from dataclasses import dataclass, field, replace


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body) if self.body else None

    @property
    def index(self):
        return int(self.headers["X-Nomad-Index"])


@dataclass
class Api:
    port: int
    host: str = "127.0.0.1"
    headers: dict = field(default_factory=dict)  # Sent with every request.
    tls: ssl.SSLContext | None = None

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://{self.host}:{self.port}"

    def with_token(self, secret):
        return replace(self, headers=self.headers | {"X-Nomad-Token": secret})

    def connect(self, timeout=60):
        if self.tls:
            return http.client.HTTPSConnection(self.host, self.port, timeout=timeout, context=self.tls)
        return http.client.HTTPConnection(self.host, self.port, timeout=timeout)

    def request(self, method, path, body=None, headers=None, timeout=60):
        """`body` is sent as it is if it is bytes, and else as JSON."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        connection = self.connect(timeout)
        try:
            connection.request(method, path, body, self.headers | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path):
        return self._json("GET", path)

    def post(self, path, body=None):
        return self._json("POST", path, body)

    def put(self, path, body=None):
        return self._json("PUT", path, body)

    def delete(self, path):
        return self._json("DELETE", path)

    def _json(self, method, path, body=None):
        reply = self.request(method, path, body)
        assert reply.status == 200, f"{method} {path}: {reply.status} {reply.text}"
        return reply.json
