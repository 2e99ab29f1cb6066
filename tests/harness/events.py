"""A reader of Nomad's event stream."""

import http.client
import json
import socket
from contextlib import closing, contextmanager


class EventReader:
    def __init__(self, response):
        self.response = response
        self.events = []  # All that it has read.
        self.index = 0  # Of the last line that had events.

    def next_line(self):
        """None once the stream has ended."""
        try:
            text = self.response.readline()
        except http.client.IncompleteRead:
            return None
        if not text.endswith(b"\n"):
            return None
        line = json.loads(text)
        self.events += line.get("Events", ())
        self.index = line.get("Index", self.index)
        return line

    def until(self, is_last=lambda event: True, **fields):
        """Reads up to the line that has such an event, and returns the events of the lines that it read."""
        start = checked = len(self.events)
        while not any(each.items() >= fields.items() and is_last(each) for each in self.events[checked:]):
            checked = len(self.events)
            assert self.next_line() is not None, f"the stream ended after {self.events[start:]}"
        return self.events[start:]


@contextmanager
def read_events(api, query=""):
    with closing(http.client.HTTPConnection(api.host, api.port, timeout=60)) as connection:
        connection.connect()
        # A fixed size, so that the kernel cannot hide a reader that has stopped.
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 256 * 1024)
        connection.request("GET", f"/v1/event/stream?{query}", headers=api.headers)
        with connection.getresponse() as response:
            assert response.status == 200, response.read()
            yield EventReader(response)
