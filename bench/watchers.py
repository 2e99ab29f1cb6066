"""Many blocking queries on one service, and how long one change takes to wake them all."""

import select
import time
from contextlib import ExitStack, contextmanager

from bench import reads
from bench.bare_http import BareConnection
from bench.figures import in_turns
from muster.host.file_limit import raise_file_limit

WATCHERS, ROUNDS = 2_000, 7
_PARKING_SECONDS = 2


def _collect(poller, watchers):
    answers = []
    while len(answers) < len(watchers):
        events = poller.poll(60)
        assert events, f"{len(watchers) - len(answers)} watchers were not woken"
        answers += filter(None, (watchers[descriptor].take() for descriptor, _ in events))
    return answers


def _one_round(api, poller, watchers):
    reads.await_instances(api, reads.SERVICE)
    time.sleep(1)  # For the last round's replacement to settle.
    before = api.request("GET", reads.SERVICE)
    for watcher in watchers.values():
        watcher.send("GET", f"{reads.SERVICE}?index={before.index}&wait=60s")
    assert not poller.poll(_PARKING_SECONDS), "a watcher was answered before the change"
    with BareConnection(api) as operator:
        started = time.perf_counter()
        operator.send("POST", f"/v1/allocation/{before.json[0]['AllocID']}/stop?no_shutdown_delay=true")
        answers = _collect(poller, watchers)
        elapsed = time.perf_counter() - started
    listed = before.json
    for answer in answers:
        assert len(instances := answer.json) >= reads.INSTANCES - 1 and instances != listed
    return elapsed * 1000


@contextmanager
def _connected(api):
    watchers = {}
    with ExitStack() as stack, select.epoll() as poller:
        for _ in range(WATCHERS):
            watcher = stack.enter_context(BareConnection(api))
            watchers[watcher.socket.fileno()] = watcher
            poller.register(watcher.socket, select.EPOLLIN)
            # A server may close a connection that has asked for nothing while the other side has its turn.
            watcher.send("GET", reads.SERVICE)
            watcher.receive()
        yield api, poller, watchers


def wake_all(sides):
    """The ms from the request to stop one of 50 instances until the last watcher has its whole answer."""
    raise_file_limit()
    with ExitStack() as stack:
        crowds = [stack.enter_context(_connected(each.api)) for each in sides]
        return in_turns(lambda crowd: _one_round(*crowd), crowds, ROUNDS, warms_up=True)
