"""TLS between a socket and a protocol, which sees an ordinary transport from the first moment.

The loop's own TLS cannot look at the first byte before it starts. That is what lets one port take both
kinds of peer, and tell a peer of the wrong kind so in words that it understands.
"""

import asyncio
import ssl
from contextlib import suppress
from typing import Any, cast

from msgspec import Struct

_RECORD_STARTS = b"\x15\x16"  # An alert, or a handshake.
_RECORD_BYTES = 16 * 1024
_LINGER_SECONDS = 2

_CAUSES = {
    "PEER_DID_NOT_RETURN_A_CERTIFICATE": "it showed no certificate",
    "TLSV13_ALERT_CERTIFICATE_REQUIRED": "it asks for a certificate",
    "TLSV1_ALERT_UNKNOWN_CA": "it does not trust the authority that signed this agent's certificate",
    "SSLV3_ALERT_CERTIFICATE_EXPIRED": "it says that this agent's certificate has expired",
    "SSLV3_ALERT_BAD_CERTIFICATE": "it refuses this agent's certificate",
    "UNSUPPORTED_PROTOCOL": "its version of TLS is below tls.tls_min_version",
    "NO_SHARED_CIPHER": "it has none of tls.tls_cipher_suites",
}


class TlsError(Exception):
    """What a protocol's `connection_lost` is given. The message speaks of the peer as "it"."""


class PlainTextError(TlsError):
    pass


class TlsTerms(Struct, frozen=True, kw_only=True):
    context: ssl.SSLContext
    handshake_seconds: float = 0  # 0 is no limit.
    takes_plain_text: bool = False


def starts_tls(data: bytes) -> bool:
    return data[0] in _RECORD_STARTS


class TlsLayer(asyncio.Protocol, asyncio.Transport):
    def __init__(self, inner: asyncio.Protocol, terms: TlsTerms, refusal: bytes = b"") -> None:
        """`refusal` is sent to a peer that speaks plain text and may not."""
        super().__init__()
        self._inner, self._terms, self._refusal = inner, terms, refusal
        self._is_server = terms.context.protocol == ssl.PROTOCOL_TLS_SERVER
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = terms.context.wrap_bio(self._incoming, self._outgoing, server_side=self._is_server)
        self._early = b""  # Written before the handshake was over.
        self._has_heard = self._is_secure = self._is_plain = False
        self._failure: TlsError | None = None
        self._timer: asyncio.TimerHandle | None = None

    # As the socket's protocol.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._raw = cast(asyncio.Transport, transport)
        if seconds := self._terms.handshake_seconds:
            slow = TlsError(f"it did not finish its handshake within {seconds:g} s")
            self._timer = asyncio.get_running_loop().call_later(seconds, self._fail, slow)
        self._inner.connection_made(self)
        if not self._is_server:
            self._advance()

    def data_received(self, data: bytes) -> None:
        if not self._has_heard:
            self._has_heard = True
            if not starts_tls(data):
                self._meet_plain_text()
        if self._is_plain:
            self._inner.data_received(data)
        elif not self._failure:
            self._incoming.write(data)
            self._advance()

    def connection_lost(self, error: Exception | None) -> None:
        self._stop_timer()
        self._inner.connection_lost(self._failure or error)
        self._inner = asyncio.Protocol()  # Or the two would wait for the collector of cycles.

    def eof_received(self) -> None:
        if not self._failure:
            self._inner.eof_received()

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()

    def _meet_plain_text(self) -> None:
        if self._is_server and self._terms.takes_plain_text:
            self._is_plain = True
            self._open()
        else:
            self._send(self._refusal)
            self._fail(PlainTextError("it speaks plain text"))

    def _advance(self) -> None:
        pieces, has_ended, failure = [], False, None
        try:
            if not self._is_secure:
                self._tls.do_handshake()
                self._is_secure = True
                self._open()
            while self._incoming.pending and not has_ended:
                pieces.append(piece := self._tls.read(_RECORD_BYTES))
                has_ended = not piece
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            has_ended = True
        except ssl.SSLError as error:
            failure = TlsError(_cause(error))
        self._send(self._outgoing.read())
        if failure:  # What came before it is dropped, since no answer could be encrypted any more.
            self._fail(failure)
            return
        if data := b"".join(pieces):
            self._inner.data_received(data)
        if has_ended:
            self._inner.eof_received()
            self.close()

    def _open(self) -> None:
        self._stop_timer()
        early, self._early = self._early, b""
        self.write(early)

    def _fail(self, failure: TlsError) -> None:
        """Closing at once could reset the connection before the peer has read why."""
        self._failure = failure
        self._stop_timer()
        self._timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._raw.abort)
        if not (self._is_server and self._has_heard):
            self._raw.close()
        elif not self._raw.is_closing():
            self._raw.write_eof()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _send(self, data: bytes | bytearray | memoryview) -> None:
        if data and not (self._failure or self._raw.is_closing()):
            self._raw.write(data)

    # As the inner protocol's transport.

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self._is_plain:
            self._send(data)
        elif not self._is_secure:
            self._early += data
        elif not self.is_closing():
            view = memoryview(data)
            # In pieces, since the buffer of encrypted bytes never shrinks.
            for start in range(0, len(view), 4 * _RECORD_BYTES):
                self._tls.write(view[start : start + 4 * _RECORD_BYTES])
                self._send(self._outgoing.read())

    def close(self) -> None:
        if self._is_secure and not self.is_closing():
            with suppress(ssl.SSLError):  # The peer's farewell is not awaited.
                self._tls.unwrap()
            self._send(self._outgoing.read())
        self._raw.close()

    def abort(self) -> None:
        self._raw.abort()

    def is_closing(self) -> bool:
        return self._failure is not None or self._raw.is_closing()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        if name == "peercert":
            return self._tls.getpeercert() if self._is_secure else default
        return self._raw.get_extra_info(name, default)

    def get_write_buffer_size(self) -> int:
        return self._raw.get_write_buffer_size()

    def pause_reading(self) -> None:
        self._raw.pause_reading()

    def resume_reading(self) -> None:
        self._raw.resume_reading()

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        self._inner = cast(asyncio.Protocol, protocol)


def _cause(error: ssl.SSLError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is refused: {error.verify_message}"
    reason = error.reason or "its bytes are not TLS"
    return _CAUSES.get(reason, reason.lower().replace("_", " "))
