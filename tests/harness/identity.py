"""A task's folder, environment, tokens and socket, as the task itself finds them."""

import http.client
import json
import os
import socket
from dataclasses import dataclass, field
from pathlib import Path

import jwt

from tests.harness.api import Reply
from tests.harness.waiting import eventually


def claims_of(token):
    return jwt.decode(token, options={"verify_signature": False})


def key_of(token):
    return jwt.get_unverified_header(token)["kid"]


@dataclass(frozen=True)
class Inside:
    pid: int
    environment: dict = field(compare=False, repr=False)  # A shell changes it as it runs `exec`.

    @property
    def allocation_id(self):
        return self.environment["NOMAD_ALLOC_ID"]

    @property
    def secrets(self):
        return Path(self.environment["NOMAD_SECRETS_DIR"])

    def token(self, name=""):
        """From its file."""
        return (self.secrets / (f"nomad_{name}.jwt" if name else "nomad_token")).read_text()

    def connect(self):
        """By way of its folder, as the whole path may be too long for a socket's."""
        connection = http.client.HTTPConnection("localhost")
        folder = os.open(self.secrets, os.O_RDONLY)
        try:
            with socket.socket(socket.AF_UNIX) as made:
                made.connect(f"/proc/self/fd/{folder}/api.sock")
                connection.sock = made.dup()
        finally:
            os.close(folder)
        connection.sock.settimeout(120)
        return connection

    def request(self, path, token, method="GET", body=None):
        connection = self.connect()
        try:
            connection.request(method, path, body and json.dumps(body), {"X-Nomad-Token": token})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()


def inside(cluster, job_id, *, other_than=None):
    """Waits for the one process of a job."""

    def find():
        (task,) = cluster.tasks(job_id)
        (environment,) = [found for process, found in cluster.processes() if process.pid == task.pid]
        return (not other_than or task.pid != other_than.pid) and Inside(task.pid, environment)

    return eventually(find)
