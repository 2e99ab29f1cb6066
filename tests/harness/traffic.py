"""Steady requests through real Traefik to a job that starts slowly, for Muster and Nomad alike."""

import http.client
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.harness import jobs
from tests.harness.traefik import nomad_provider, real_traefik
from tests.harness.waiting import eventually

INSTANCES = 3
_CLIENTS = 2
_PAUSE_SECONDS = 0.03  # Of each client, after each answer.
# Of the 3 s that an instance drains, Traefik's throttle takes 2. A machine that stands still takes the rest.
_STALL_SECONDS, _DRAIN_SECONDS = 0.5, 3


def slow_job(version):
    """No shutdown_delay. A task listens only after 2 s, and exits the moment that it is signalled."""
    environment = {"VERSION": version, "START_SECONDS": "2", "ADDRESS": "${NOMAD_IP_http}"}
    pace = {"MaxParallel": 1, "MinHealthyTime": jobs.SECOND}
    task = jobs.web_task(Env=environment)
    return jobs.job(jobs.group(task, Count=INSTANCES, Services=[jobs.service()], Update=pace, Migrate=pace))


def roll_out(api, version):
    """Returns when its deployment has succeeded."""
    index = api.post("/v1/jobs", {"Job": slow_job(version)})["JobModifyIndex"]

    def has_succeeded():
        deployment = api.get("/v1/job/web/deployment")
        return (
            deployment and deployment["JobSpecModifyIndex"] == index and deployment["Status"] == "successful"
        )

    eventually(has_succeeded, timeout=120, interval=0.1)


class Traffic:
    service = "web"

    def __init__(self, traefik):
        self.traefik = traefik
        self.answers = []  # The version and the pid of each process that answered.
        self.lost = []  # What came instead.
        self._loss_times, self._stall_ends = [], []

    @property
    def total(self):
        return len(self.answers) + len(self.lost)

    @property
    def lost_without_a_stall(self):
        """How many, leaving out those of a drain during which the machine stood still."""
        return sum(
            all(abs(lost - end) > _DRAIN_SECONDS for end in self._stall_ends) for lost in self._loss_times
        )

    def summary(self):
        causes = dict(Counter(self.lost))
        return f"lost {len(self.lost)} of {self.total}, with {len(self._stall_ends)} stalls: {causes}"

    def wait_for_all(self, version, pids=None):
        """Until Traefik knows just the job's instances, and the latest answers came from each of them."""

        def all_answer():
            latest = set(self.answers[-4 * INSTANCES :])
            assert {each for each, _ in latest} == {version}
            assert pids is None or {pid for _, pid in latest} == set(pids)
            return len(latest) == len(self.traefik.backends("web")) == INSTANCES

        eventually(all_answer, timeout=120, interval=0.1)

    @staticmethod
    def read(reply):
        version, pid = reply.text.split()
        return version, int(pid)

    @contextmanager
    def flowing(self):
        is_over = threading.Event()
        with ThreadPoolExecutor(_CLIENTS + 1) as pool:
            pool.submit(self.note_stalls_until, is_over)
            clients = [pool.submit(self.send_until, is_over) for _ in range(_CLIENTS)]
            try:
                yield self
            finally:
                is_over.set()
        for client in clients:
            client.result()

    def send_until(self, is_over):
        """No request is ever sent again."""
        while not is_over.wait(_PAUSE_SECONDS):
            try:
                reply = self.traefik.request(self.service, "/version")
            except (OSError, http.client.HTTPException) as error:
                self._lose(repr(error))
                continue
            if reply.status == 200:
                self.answers.append(self.read(reply))
            else:
                self._lose(reply.status)

    def note_stalls_until(self, is_over):
        last = time.monotonic()
        while not is_over.wait(_PAUSE_SECONDS):
            if (now := time.monotonic()) - last > _STALL_SECONDS:
                self._stall_ends.append(now)
            last = now

    def _lose(self, cause):
        self.lost.append(cause)
        self._loss_times.append(time.monotonic())


@contextmanager
def steady_traffic(folder, api):
    """Version "1" of the job, under load. Traefik is in watch mode, and otherwise as it comes."""
    roll_out(api, "1")
    with real_traefik(folder, nomad_provider(api), throttled=True) as traefik:
        eventually(lambda: traefik.request("web").status == 200, timeout=60)
        with Traffic(traefik).flowing() as traffic:
            traffic.wait_for_all("1")
            yield traffic
