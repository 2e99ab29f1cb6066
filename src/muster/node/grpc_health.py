"""One call of gRPC's standard health check, grpc.health.v1.Health/Check."""

import asyncio
import ssl
from functools import cache
from urllib.parse import unquote

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error

from muster import __version__
from muster.model.service import Check
from muster.text.address import join_address

SERVING = "SERVING"
_SERVING_STATUSES = {0: "UNKNOWN", 1: SERVING, 2: "NOT_SERVING", 3: "SERVICE_UNKNOWN"}
_ERRORS = {"5": "the server does not know that service", "12": "the server lacks gRPC's health service"}
_MAX_REPLY_BYTES = 65536  # Of everything that the server sends. A real reply has a few hundred.
_PREFIX_BYTES = 5  # Whether the message is compressed, and its length.
_FIXED_WIDTHS = {1: 8, 5: 4}  # By protobuf's wire type.


class GrpcError(ValueError):
    """The call gave no status. The message says why."""


async def serving_status(check: Check, host: str, port: int) -> str:
    """The name of the status. Raises GrpcError or OSError."""
    reader, writer = await asyncio.open_connection(
        host,
        port,
        ssl=_tls_context(check.tls_skip_verify) if check.grpc_use_tls else None,
        server_hostname=(check.tls_server_name or host) if check.grpc_use_tls else None,
    )
    try:
        connection = _begin_call(check, host, port)
        headers, body = await _read_reply(connection, reader, writer)
        connection.close_connection()
        writer.write(connection.data_to_send())
    except H2Error as error:
        raise GrpcError(f"the server does not speak HTTP/2: {error}") from None
    finally:
        writer.transport.abort()  # An orderly close of TLS would wait for the server.
    if "grpc-status" not in headers:
        raise GrpcError(f"the server does not speak gRPC: HTTP status {headers.get(':status')}")
    if (code := headers["grpc-status"]) != "0":
        details = (_ERRORS.get(code), unquote(headers.get("grpc-message", "")))
        raise GrpcError(": ".join((f"error {code}", *filter(None, details))))
    status = _status_in(body)
    return _SERVING_STATUSES.get(status, f"status {status}")


@cache
def _tls_context(skip_verify: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["h2"])
    if skip_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    else:
        context.load_default_certs()
    return context


def _begin_call(check: Check, host: str, port: int) -> H2Connection:
    connection = H2Connection(H2Configuration(client_side=True))
    connection.initiate_connection()
    headers = {
        ":method": "POST",
        ":scheme": "https" if check.grpc_use_tls else "http",
        ":authority": (check.grpc_use_tls and check.tls_server_name) or join_address(host, port),
        ":path": "/grpc.health.v1.Health/Check",
        "content-type": "application/grpc",
        "te": "trailers",
        "user-agent": f"Muster/{__version__} Health Check",
    }
    connection.send_headers(1, list(headers.items()))
    name = check.grpc_service.encode(errors="replace")
    message = b"\x0a" + _varint(len(name)) + name if name else b""  # Field 1, a string.
    if _PREFIX_BYTES + len(message) > connection.max_outbound_frame_size:
        raise GrpcError("the service's name is too long")
    connection.send_data(1, len(message).to_bytes(_PREFIX_BYTES, "big") + message, end_stream=True)
    return connection


async def _read_reply(
    connection: H2Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> tuple[dict[str, str], bytes]:
    """Its headers together with its trailers, and its body."""
    headers: dict[str, str] = {}
    body, received = b"", 0
    while received < _MAX_REPLY_BYTES:
        writer.write(connection.data_to_send())
        chunk = await reader.read(_MAX_REPLY_BYTES)
        if not chunk:
            raise GrpcError("the server closed the connection without an answer")
        if not received and chunk.startswith(b"HTTP/1"):
            raise GrpcError("the server speaks HTTP/1, and not gRPC")
        received += len(chunk)
        for event in connection.receive_data(chunk):
            if isinstance(event, events.ResponseReceived | events.TrailersReceived):
                headers |= {_text(name): _text(value) for name, value in event.headers}
            elif isinstance(event, events.DataReceived):
                body += event.data
            elif isinstance(event, events.StreamEnded):
                return headers, body
            elif isinstance(event, events.StreamReset | events.ConnectionTerminated):
                raise GrpcError(f"the server ended the call with HTTP/2 error {event.error_code}")
    raise GrpcError(f"the answer is longer than {_MAX_REPLY_BYTES} bytes")


def _text(content: bytes | str) -> str:
    return content if isinstance(content, str) else content.decode(errors="replace")


def _status_in(body: bytes) -> int:
    """Field 1 of the message. A later version of the protocol may add others."""
    if int.from_bytes(body[:_PREFIX_BYTES], "big") != len(body) - _PREFIX_BYTES:
        raise GrpcError("the answer is not one uncompressed message")
    status, position = 0, _PREFIX_BYTES
    while position < len(body):
        key, position = _read_varint(body, position)
        if key & 7 in _FIXED_WIDTHS:
            position += _FIXED_WIDTHS[key & 7]
            continue
        number, position = _read_varint(body, position)
        if key == 1 << 3:
            status = number
        elif key & 7 == 2:
            position += number
    return status


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _read_varint(content: bytes, start: int) -> tuple[int, int]:
    """The number, and the position after it."""
    number = 0
    for count, byte in enumerate(content[start : start + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, start + count + 1
    raise GrpcError("the answer is not a valid message")
