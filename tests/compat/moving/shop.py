"""The two services of the app that is moved. Neither caches an address, retries, or outlives a signal.

The front finds the back in the file that its template renders, and the back finds the front by DNS.
The front's /version gives three pids: its own, the back's, and that of the front which the back called.
"""

import os
import random
import signal
import socket
import struct
import sys
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_PATIENCE = 30
_SRV = b"\x00\x21\x00\x01"  # The type and the class.


def backs():
    return Path("local/backs").read_text().split()


def fronts():
    """Every instance is on loopback, so the ports of the SRV records are enough."""
    question = b"\x05front\x07service\x06consul\x00" + _SRV
    with socket.socket(type=socket.SOCK_DGRAM) as line:
        line.settimeout(_PATIENCE)
        line.connect(("127.0.0.1", int(os.environ["DNS_PORT"])))
        line.send(struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + question)
        reply = line.recv(4096)
    found, place = [], 12 + len(question)
    for _ in range(int.from_bytes(reply[6:8])):
        place = reply.index(_SRV, place)
        size, _, _, port = struct.unpack_from("!4H", reply, place + 8)
        found.append(f"127.0.0.1:{port}")
        place += 10 + size
    return found


def call(addresses, path):
    with closing(HTTPConnection(random.choice(addresses), timeout=_PATIENCE)) as connection:
        connection.request("GET", path)
        reply = connection.getresponse()
        text = reply.read().decode()
    if reply.status != 200:
        raise OSError(text)
    return text


_ROUTES = {
    "/pid": lambda: "",
    "/settings": lambda: Path("local/settings").read_text(),
    "/version": lambda: call(backs(), "/order"),
    "/order": lambda: call(fronts(), "/pid"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            status, text = 200, f"{os.getpid()} {_ROUTES[self.path]()}"
        except Exception as error:
            status, text = 500, f"{self.path}: {error!r}"
            print(text, file=sys.stderr, flush=True)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
