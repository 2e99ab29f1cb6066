"""One HTTP/1.1 request and its response. Importing `http.client` would take a fifth of a command's time."""

import re
import socket
from collections.abc import Iterator, Mapping

SWITCHING_PROTOCOLS = 101
MAX_HEADERS = 200
MAX_LINE_BYTES = 64 * 1024
_CHUNK_BYTES = 256 * 1024


class NotHttpError(Exception):
    """What the peer sent is not an HTTP response."""


def send_request(
    stream: socket.socket, method: str, target: str, headers: Mapping[str, str], content: bytes
) -> None:
    """The target and the headers are already free of anything that would need quoting."""
    fields = {**headers, "Content-Length": str(len(content))}
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items()), "", ""]
    stream.sendall("\r\n".join(lines).encode() + content)


class Response:
    """Raises NotHttpError, or OSError when the connection ends too soon."""

    def __init__(self, stream: socket.socket, *, reads_ahead: bool = True) -> None:
        self._file = stream.makefile("rb", buffering=-1 if reads_ahead else 1)
        self.status = 100
        self.reason = ""
        self.headers: dict[str, str] = {}  # By lowercase name.
        self.is_reusable = False  # Its body has been read to a known end, and the peer expects more.

    def read_head(self) -> None:
        while 100 <= self.status < 200 and self.status != SWITCHING_PROTOCOLS:
            status_line = re.fullmatch(r"HTTP/1\.[01] ([0-9]{3})(?: (.*))?", self._line())
            if status_line is None:
                raise NotHttpError
            self.status, self.reason, self.headers = int(status_line[1]), status_line[2] or "", {}
            for _ in range(MAX_HEADERS):
                name, _colon, value = self._line().partition(":")
                if not name:
                    break
                self.headers[name.lower()] = value.strip()
            else:
                raise NotHttpError

    def chunks(self) -> Iterator[bytes]:
        """The body, as it arrives."""
        if self.headers.get("transfer-encoding", "").lower() == "chunked":
            while size := _size(self._line().partition(";")[0], 16):
                yield from self._exactly(size)
                self._line()
            is_delimited = not self._line()  # Anything else is a trailer, which nobody sends.
        elif "content-length" in self.headers:
            yield from self._exactly(_size(self.headers["content-length"], 10))
            is_delimited = True
        else:
            yield from iter(lambda: self._file.read1(_CHUNK_BYTES), b"")
            is_delimited = False
        self.is_reusable = is_delimited and self.headers.get("connection", "").lower() != "close"

    def close(self) -> None:
        self._file.close()

    def _line(self) -> str:
        line = self._file.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise NotHttpError
        if not line:
            raise ConnectionResetError
        return line.decode("latin-1").rstrip("\r\n")

    def _exactly(self, size: int) -> Iterator[bytes]:
        while size:
            chunk = self._file.read1(min(size, _CHUNK_BYTES))
            if not chunk:
                raise ConnectionResetError
            size -= len(chunk)
            yield chunk


def _size(text: str, base: int) -> int:
    if not re.fullmatch("[0-9a-fA-F]{1,16}" if base == 16 else "[0-9]{1,19}", text.strip()):
        raise NotHttpError
    return int(text, base)
