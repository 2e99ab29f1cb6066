"""Looks at the real clusters."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import msgspec

from muster.doctor.diagnose.source import Item, Question, Result, UnknownError
from muster.doctor.observe.knock import knock
from muster.doctor.observe.peers import Peers, name_of

MAX_CONCURRENT_REQUESTS = 8


class Answer:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.is_known = False
        self.value: Any = None
        self.error: UnknownError | None = None
        self.was_filtered = False


class LiveLook:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self.answers: dict[Question, Answer] = {}
        self.started = self.ended = time.monotonic()

    def ask(self, question: Question, shape: Any) -> Any:
        answer = self.answers.setdefault(question, Answer())
        with answer.lock:
            if not answer.is_known:
                try:
                    self._fetch(question, shape, answer)
                except UnknownError as error:
                    answer.error = error.with_traceback(None)
                answer.is_known = True
                self.ended = time.monotonic()
        if answer.error:
            raise type(answer.error)(str(answer.error), answer.error.status)
        return answer.value

    def was_filtered(self, question: Question) -> bool:
        return question in self.answers and self.answers[question].was_filtered

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS) as pool:
            return list(pool.map(function, items))

    def _fetch(self, question: Question, shape: Any, answer: Answer) -> None:
        if question.peer == "port":
            host, port = question.route
            answer.value = knock(host, int(port), allow_loopback=self._peers.is_local)
            return
        content, headers = self._peers.read(question)
        answer.was_filtered = headers.get("x-consul-results-filtered-by-acls") == "true"
        try:
            answer.value = _decoder(shape).decode(content)
        except (ValueError, RecursionError) as error:
            raise UnknownError(
                f"cannot make sense of what {name_of(question)} says at /v1/{question.route[0]}: {error}"
            ) from None


class LiveObserver:
    def __init__(self, peers: Peers, *, keep_looks: bool = False) -> None:
        self._peers = peers
        self._keep_looks = keep_looks
        self.looks: list[LiveLook] = []

    def look(self, not_before: float = 0) -> LiveLook:
        while (pause := not_before - time.monotonic()) > 0:
            time.sleep(pause)
        self._peers.hang_up()
        look = LiveLook(self._peers)
        if self._keep_looks:
            self.looks.append(look)
        return look


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)
