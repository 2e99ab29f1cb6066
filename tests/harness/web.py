"""The workload of the end-to-end tests: a web server that can be made sick, or told to exit.

/health answers 500 while local/sick exists. /exit/N ends it with that code. It prints each signal
that it gets, and ends on SIGINT or SIGTERM unless STUBBORN is set.
"""

import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path


def on_signal(number, _frame):
    os.write(1, f"{signal.Signals(number).name} {time.time_ns()}\n".encode())
    if number in (signal.SIGINT, signal.SIGTERM) and not os.environ.get("STUBBORN"):
        os._exit(0)


def answer(connection):
    path = [*connection.recv(65536).split(), b"", b""][1].decode()
    if path.startswith("/exit/"):
        os._exit(int(path.removeprefix("/exit/")))
    sick = path == "/health" and Path("local/sick").exists()
    status, body = ("500 Sick", "the database is on fire") if sick else ("200 OK", str(os.getpid()))
    connection.sendall(f"HTTP/1.0 {status}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())


def main():
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, on_signal)
    with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
        print("listening", flush=True)
        while True:
            connection, _ = listener.accept()
            with connection, suppress(OSError):
                answer(connection)


if __name__ == "__main__":
    main()
