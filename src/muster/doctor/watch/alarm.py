"""Blocking queries that ring when anything has changed that could be drift."""

import threading
import time

from muster.doctor.diagnose.preflight import Preflight
from muster.doctor.diagnose.source import Question, UnknownError
from muster.doctor.observe.peers import Peers

_WAIT = "45s"  # With the jitter that servers add, under the client's limit on silence.
_RETRY_SECONDS = 10


class Alarm:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._watched: set[Question] = set()
        self.ringing = threading.Event()

    def cover(self, preflight: Preflight) -> None:
        """Only the index matters, so each query is the smallest one that depends on its table."""
        questions = [
            Question("nomad", (table,), (("region", region), ("namespace", "*"), ("per_page", "1")))
            for region in preflight.regions
            for table in ("services", "allocations", "nodes")
        ] + [
            Question("consul", route, (("dc", datacenter),))
            for datacenter in preflight.datacenters
            for route in (("catalog", "services"), ("health", "state", "critical"))
        ]
        for question in set(questions) - self._watched:
            self._watched.add(question)
            threading.Thread(target=self._listen, args=[question], daemon=True).start()

    def _listen(self, question: Question) -> None:
        known: str | None = None  # The first answer rings too: the survey came before it.
        while True:
            try:
                query = (*question.query, ("index", known or ""), ("wait", _WAIT))
                _, headers = self._peers.read(question._replace(query=query))
                index = headers.get(f"x-{question.peer}-index", "")
            except UnknownError:
                index = ""
            if index != known:
                known = index
                self.ringing.set()
            time.sleep(1 if index else _RETRY_SECONDS)
            while self.ringing.is_set():
                time.sleep(1)
