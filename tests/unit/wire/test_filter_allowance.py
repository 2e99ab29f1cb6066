"""The CPU time that a filter may take on Consul's routes, on a clock of the test's own."""

from itertools import count
from types import SimpleNamespace

import pytest

from muster.api.consul import reads
from muster.api.messages import HttpError
from muster.api.parameters import Parameters


def narrow_at(monkeypatch, microseconds_per_row):
    monkeypatch.setattr(
        reads, "time", SimpleNamespace(thread_time_ns=count(0, microseconds_per_row * 1000).__next__)
    )
    return reads.filter_of(SimpleNamespace(parameters=Parameters("filter=Port==1")))


def test_a_quick_filter_may_see_any_number_of_rows(monkeypatch):
    assert len(narrow_at(monkeypatch, 200)([{"Port": 1}, {"Port": 2}] * 5000)) == 5000


def test_a_slow_one_is_refused_once_its_grace_is_spent_however_the_rows_come(monkeypatch):
    narrow = narrow_at(monkeypatch, 10_200)
    for _ in range(50):
        narrow([{"Port": 1}])
    with pytest.raises(HttpError, match="too long"):
        narrow([{"Port": 1}])
