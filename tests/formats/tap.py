"""Records one node connection as it passes."""

import select
import socket
import threading
from contextlib import suppress

GREETING_BYTES = 8


class Tap:
    def __init__(self, server_port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.connections = []  # Of each: what the node sent, and what the server did.
        threading.Thread(target=self._accept, args=(server_port,), daemon=True).start()

    def _accept(self, port):
        while True:
            ends = (self._listener.accept()[0], socket.create_connection(("127.0.0.1", port)))
            threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, node, server):
        sent = {node: bytearray(), server: bytearray()}
        self.connections.append((sent[node], sent[server]))
        with node, server, suppress(OSError):
            while data := (source := select.select([node, server], [], [])[0][0]).recv(1 << 16):
                sent[source] += data
                (server if source is node else node).sendall(data)


def pieces_of(stream):
    """The greeting, and then each frame with its length."""
    start, end = 0, GREETING_BYTES
    while start < len(stream):
        yield bytes(stream[start:end])
        start, end = end, end + 4 + int.from_bytes(stream[end : end + 4])
