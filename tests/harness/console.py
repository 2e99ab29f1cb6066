"""A client for the websocket of `alloc exec` that shares no code with the product, and a real terminal."""

import base64
import fcntl
import http.client
import json
import os
import select
import struct
import subprocess
import termios
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

from tests.harness.programs import clean_environment
from tests.harness.waiting import eventually

TEXT, CLOSE = 1, 8


class Exec:
    """It reads only when it is asked to, so it can also be a slow client."""

    def __init__(self, api, allocation_id, *words, headers=None, **parameters):
        query = urlencode({"task": "main", "command": json.dumps(words), **parameters})
        fields = {
            "Host": f"{api.host}:{api.port}",
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
            **(headers or {}),
        }
        lines = [f"GET /v1/client/allocation/{allocation_id}/exec?{query} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in fields.items()]
        connection = api.connect()
        if connection.sock is None:
            connection.connect()
        self.socket = connection.sock
        self.socket.sendall("\r\n".join([*lines, "", ""]).encode())
        self._file = self.socket.makefile("rb")
        self.status = int(self._file.readline().split()[1])
        length = int(http.client.parse_headers(self._file).get("Content-Length", 0))
        self.refusal = self._file.read(length).decode()
        self.stdout, self.stderr = bytearray(), bytearray()
        self.frames = []  # Those that carry no output.
        self.closed = None  # The code and the reason.

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.leave()

    def leave(self):
        self._file.close()
        self.socket.close()

    def send(self, frame, opcode=TEXT):
        payload = frame if isinstance(frame, bytes) else json.dumps(frame).encode()
        size = len(payload)
        length = bytes([128 + size]) if size < 126 else b"\xff" + size.to_bytes(8)
        self.socket.sendall(bytes([128 + opcode]) + length + bytes(4) + payload)

    def write(self, data):
        self.send({"stdin": {"data": base64.b64encode(data).decode()}})

    def close_input(self):
        self.send({"stdin": {"close": True}})

    def read_until(self, text):
        while text not in self.stdout:
            assert self.closed is None, (self.closed, self.stdout, self.stderr)
            self._read()

    def finish(self):
        """The exit code, or None if the socket was closed without one."""
        assert self.status == 101, self.refusal
        while self.closed is None:
            self._read()
        return next((each["result"].get("exit_code", 0) for each in self.frames if each.get("exited")), None)

    def _read(self):
        first, size = self._file.read(2)
        if size > 125:
            size = int.from_bytes(self._file.read(2 if size == 126 else 8))
        payload = self._file.read(size)
        if first & 15 == CLOSE:
            self.closed = (int.from_bytes(payload[:2]), payload[2:].decode())
        elif first & 15 == TEXT:
            frame = json.loads(payload)
            for name in ("stdout", "stderr"):
                if data := frame.get(name, {}).get("data"):
                    getattr(self, name).extend(base64.b64decode(data))
                    return
            self.frames.append(frame)


class Terminal:
    def __init__(self, master, slave):
        self._master, self._slave = master, slave
        self.process = None
        self.screen = b""

    @property
    def settings(self):
        return termios.tcgetattr(self._slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._master, keys.encode())

    def shows(self, text):
        while select.select([self._master], [], [], 0)[0]:
            self.screen += os.read(self._master, 65536)
        return text.encode() in self.screen

    def wait_for(self, text):
        def is_shown():
            assert self.shows(text), self.screen
            return True

        eventually(is_shown, timeout=60)


@contextmanager
def in_terminal(command, environment, rows=31, columns=101):
    """Runs a program as a user's shell would, with a terminal that controls it."""
    master, slave = os.openpty()
    terminal = Terminal(master, slave)
    terminal.resize(rows, columns)
    terminal.settings_before = terminal.settings
    terminal.process = subprocess.Popen(
        ["setsid", "--ctty", *command], env=environment, stdin=slave, stdout=slave, stderr=slave
    )
    try:
        yield terminal
    finally:
        with suppress(ProcessLookupError):
            terminal.process.kill()
        terminal.process.wait()
        os.close(master)
        os.close(slave)


def use_a_terminal(program, api, job):
    """Types, resizes and interrupts through `alloc exec`, in a task whose COLOR is "teal"."""
    script = (
        "trap 'exit 4' INT; echo in $COLOR; read word; echo got $word; while :; do stty size; sleep .1; done"
    )
    command = [program, "alloc", "exec", "-job", job, "sh", "-c", script]
    with in_terminal(command, clean_environment(NOMAD_ADDR=api.url)) as terminal:
        terminal.wait_for("in teal")
        terminal.type("hello\r")
        terminal.wait_for("got hello")
        terminal.wait_for("31 101")
        terminal.resize(40, 120)
        terminal.wait_for("40 120")
        terminal.type("\x03")
        assert terminal.process.wait(60) == 4
        assert terminal.settings == terminal.settings_before
