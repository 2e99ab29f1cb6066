"""Opens connections to an agent over HTTP, HTTPS or a Unix socket."""

import os
import socket
import sys
from typing import cast
from urllib.parse import unquote, urlsplit

from muster.client.errors import ClientError, UnreachableError
from muster.client.settings import TlsSettings

_LONGEST_SOCKET_PATH = 107


class Endpoint:
    def __init__(self, address: str, tls: TlsSettings, connect_timeout_seconds: float) -> None:
        self._tls = tls
        self._connect_timeout = connect_timeout_seconds
        try:
            url = urlsplit(address)
            # Messages show this, so it leaves out any password.
            self.name = address.replace(url.netloc, url.netloc.rpartition("@")[2], 1)
            self._scheme = url.scheme
            self._host = url.hostname or ""
            self._port = url.port or (443 if url.scheme == "https" else 80)
            # Given text, the resolver loads the IDNA tables, which takes longer than a request.
            self._encoded_host = self._host.encode("ascii" if self._host.isascii() else "idna")
        except ValueError:
            raise _bad_address(address.rpartition("@")[2]) from None
        self._socket_path = url.netloc + url.path if url.scheme == "unix" else ""
        self.base_path = "" if self._socket_path else url.path.rstrip("/")
        self.credentials = unquote(url.netloc.rpartition("@")[0])
        host = self._encoded_host.decode()
        is_host = host.isprintable() and host != "" and " " not in host
        if not self._socket_path and (url.scheme not in ("http", "https") or not is_host):
            raise _bad_address(self.name)
        bracketed = f"[{host}]" if ":" in host else host
        self.authority = "localhost" if self._socket_path else f"{bracketed}:{self._port}"

    def connect(self, timeout: float | None) -> socket.socket:
        """`timeout` bounds each later read and write, in seconds."""
        context = None
        if self._scheme == "https":
            from muster.client.tls import tls_context

            context = tls_context(self._tls)
        try:
            stream = self._open_socket()
        except OSError as error:
            raise UnreachableError(f"no agent answers at {self.name}: {error.strerror or error}") from None
        if context:
            try:
                stream = context.wrap_socket(stream, server_hostname=self._tls.server_name or self._host)
            except (OSError, ValueError) as error:
                stream.close()
                raise self.tls_failure(error) from None
        stream.settimeout(timeout)
        return stream

    def tls_failure(self, error: Exception) -> ClientError:
        from muster.client.tls import explain_tls_error

        return ClientError(f"TLS with {self.name} failed: {explain_tls_error(error, self._tls)}")

    def _open_socket(self) -> socket.socket:
        if not self._socket_path:
            stream = socket.create_connection(
                cast(tuple[str, int], (self._encoded_host, self._port)), self._connect_timeout
            )
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return stream
        if not hasattr(socket, "AF_UNIX"):
            raise OSError("this system has no Unix sockets")
        stream = socket.socket(socket.AF_UNIX)
        try:
            stream.settimeout(self._connect_timeout)
            _connect_by_path(stream, self._socket_path)
        except OSError:
            stream.close()
            raise
        return stream


def _connect_by_path(stream: socket.socket, path: str) -> None:
    """A task's socket may lie deeper than an address can say. On Linux, a descriptor has a short name."""
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH or sys.platform != "linux":
        stream.connect(path)
        return
    descriptor = os.open(path, os.O_PATH)
    try:
        stream.connect(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def _bad_address(address: str) -> ClientError:
    return ClientError(
        f'"{address}" is not an agent\'s address; write http://HOST:PORT, https://HOST:PORT or unix:///PATH'
    )
