"""Opens connections to an agent over HTTP, HTTPS or a Unix socket."""

import http.client
import socket
import ssl
from functools import cached_property
from typing import NamedTuple, cast
from urllib.parse import unquote, urlsplit

from muster.client.errors import ClientError, UnreachableError

CONNECT_TIMEOUT_SECONDS = 10


class TlsSettings(NamedTuple):
    ca_cert: str = ""
    ca_path: str = ""
    client_cert: str = ""
    client_key: str = ""
    server_name: str = ""
    skip_verify: bool = False


class Endpoint:
    def __init__(self, address: str, tls: TlsSettings) -> None:
        self._tls = tls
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
        if not self._socket_path and (url.scheme not in ("http", "https") or not self._host):
            raise _bad_address(self.name)

    def connect(self, timeout: float | None) -> http.client.HTTPConnection:
        """`timeout` bounds each later read and write, in seconds."""
        try:
            connection = http.client.HTTPConnection(
                "localhost" if self._socket_path else self._host, self._port
            )
        except http.client.InvalidURL:
            raise _bad_address(self.name) from None
        context = self._tls_context if self._scheme == "https" else None
        try:
            stream = self._open_socket()
        except OSError as error:
            raise UnreachableError(f"no agent answers at {self.name}: {error.strerror or error}") from None
        if context:
            try:
                stream = context.wrap_socket(stream, server_hostname=self._tls.server_name or self._host)
            except (OSError, ValueError) as error:
                stream.close()
                raise ClientError(f"TLS with {self.name} failed: {explain_tls_error(error)}") from None
        stream.settimeout(timeout)
        connection.sock = stream
        return connection

    def _open_socket(self) -> socket.socket:
        if not self._socket_path:
            stream = socket.create_connection(
                cast(tuple[str, int], (self._encoded_host, self._port)), CONNECT_TIMEOUT_SECONDS
            )
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return stream
        if not hasattr(socket, "AF_UNIX"):
            raise OSError("this system has no Unix sockets")
        stream = socket.socket(socket.AF_UNIX)
        try:
            stream.settimeout(CONNECT_TIMEOUT_SECONDS)
            stream.connect(self._socket_path)
        except OSError:
            stream.close()
            raise
        return stream

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        tls = self._tls
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if tls.skip_verify:
                context.check_hostname = False
                context.verify_mode = ssl.CERT_NONE
            elif tls.ca_cert or tls.ca_path:
                for path in [tls.ca_cert] if tls.ca_cert else _files_in(tls.ca_path):
                    context.load_verify_locations(path)
            else:
                context.load_default_certs()
        except OSError as error:
            raise ClientError(
                f"cannot load CA certificates from {tls.ca_cert or tls.ca_path}: {_file_problem(error)}"
            ) from None
        if bool(tls.client_cert) != bool(tls.client_key):
            raise ClientError("a client certificate and its key must be given together")
        if tls.client_cert:
            try:
                # Without a password OpenSSL would stop to ask for one.
                context.load_cert_chain(tls.client_cert, tls.client_key, password="")
            except OSError as error:
                raise ClientError(
                    f"cannot load the client certificate {tls.client_cert} with the key {tls.client_key}: "
                    f"{_file_problem(error)}"
                ) from None
        return context


def explain_tls_error(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message.rstrip('.')}. Check NOMAD_CACERT and NOMAD_TLS_SERVER_NAME"
    reason = str(getattr(error, "reason", None) or error).replace("_", " ").lower()
    if reason in ("wrong version number", "record layer failure"):
        return "the agent does not speak TLS; use an http:// address"
    if "certificate" in reason or "unknown ca" in reason:
        return f"{reason}. Check NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY"
    return reason


def _files_in(folder: str) -> list[str]:
    """OpenSSL's own folder option finds only files that are named by their hash."""
    from pathlib import Path

    return sorted(str(path) for path in Path(folder).iterdir() if path.is_file())


def _file_problem(error: OSError) -> str:
    if isinstance(error, ssl.SSLError):
        return "not valid, unencrypted PEM"
    return error.strerror or str(error)


def _bad_address(address: str) -> ClientError:
    return ClientError(
        f'"{address}" is not an agent\'s address; write http://HOST:PORT, https://HOST:PORT or unix:///PATH'
    )
