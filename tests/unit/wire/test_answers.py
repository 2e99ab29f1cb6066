import stat

import pytest

from muster.api import answer_cache
from muster.model.report import TaskEvent, TaskReport
from muster.wire.files import encode_frame, file_to_wire
from muster.wire.task_state import task_state_to_wire
from muster.wire.values import timestamp


@pytest.mark.parametrize(
    ("nanoseconds", "text"),
    [(0, None), (10**9, "1970-01-01T00:00:01Z"), (10**10 + 500, "1970-01-01T00:00:10.0000005Z")],
)
def test_times_are_spelt_as_in_go(nanoseconds, text):
    assert timestamp(nanoseconds) == text


@pytest.mark.parametrize(
    ("mode", "text"),
    [
        (stat.S_IFREG | 0o640, "-rw-r-----"),
        (stat.S_IFDIR | 0o1777, "dtrwxrwxrwx"),
        (stat.S_IFSOCK | 0o666, "Srw-rw-rw-"),
    ],
)
def test_modes_are_spelt_as_in_go(mode, text):
    assert file_to_wire("name", mode, 0, 1, "")["FileMode"] == text


def test_an_empty_frame_is_a_heartbeat():
    assert encode_frame("", 0, b"", "") == b"{}"


def test_an_events_details_fill_the_fields_that_older_clients_read():
    details = {"exit_code": "-1", "kill_timeout": "5s", "signal": "SIGHUP", "driver_error": "no such file"}
    report = TaskReport(events=(TaskEvent(type="Terminated", time=1, message="It ended", details=details),))
    (event,) = task_state_to_wire(report)["Events"]
    assert (event["ExitCode"], event["KillTimeout"], event["Signal"]) == (-1, 5 * 10**9, 0)
    assert (event["DriverError"], event["DisplayMessage"]) == ("no such file", "It ended")


def test_an_answer_is_encoded_once_for_each_index_and_the_least_read_goes_first(monkeypatch):
    monkeypatch.setattr(answer_cache, "MAX_CACHED_BYTES", 2 * len("'a'[1]"))  # Keys count too.
    cache = answer_cache.AnswerCache()

    def read(key, index, fresh):
        return cache.encoded(key, index, lambda: [fresh])

    assert [read("a", 1, 1), read("a", 1, 2), read("a", 2, 3)] == [b"[1]", b"[1]", b"[3]"]
    assert [read("b", 1, 4), read("a", 2, 5), read("c", 1, 6)] == [b"[4]", b"[3]", b"[6]"]
    assert [read("a", 2, 7), read("b", 1, 8)] == [b"[3]", b"[8]"]
