"""The workload of the end-to-end tests: a web server that can be made sick, or told to exit.

/health answers 500 while local/sick exists. /exit/N ends it with that code. It prints each signal
that it gets, and ends on SIGINT or SIGTERM unless STUBBORN is set. /version answers with VERSION
and its pid. It listens on ADDRESS, or else on loopback, after START_SECONDS.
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
    text = f"{os.environ.get('VERSION')} {os.getpid()}" if path == "/version" else str(os.getpid())
    status, body = ("500 Sick", "the database is on fire") if sick else ("200 OK", text)
    connection.sendall(f"HTTP/1.0 {status}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())


def main():
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, on_signal)
    time.sleep(float(os.environ.get("START_SECONDS", 0)))
    with socket.create_server((os.environ.get("ADDRESS", "127.0.0.1"), int(sys.argv[1]))) as listener:
        print("listening", flush=True)
        while True:
            connection, _ = listener.accept()
            with connection, suppress(OSError):
                answer(connection)


if __name__ == "__main__":
    main()
