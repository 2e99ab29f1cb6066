import json
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muster.host.timings import Timings
from muster.metrics.formats import NomadJson, PrometheusText
from muster.metrics.series import Metric, Row
from muster.metrics.settings import TelemetrySettings
from muster.metrics.sheet import Sheet
from muster.node.report_delays import ReportDelays
from tests.harness.jobs import MILLISECOND, SECOND
from tests.harness.metrics import Scrape

ONE, TWO = Metric("muster.one", "One."), Metric("muster.two", "Two.")


def written(form, rows):
    writer = form()
    for row in rows:
        writer.add(row)
    return writer.finish(86400 * SECOND).decode()


@given(st.text(st.sampled_from('a"\\n\n\r\t\0{},=# é\u2028\udc80\ud800😀')))
def test_any_text_stays_one_labels_value(text):
    rows = [Row({"service": text, "z": "last"}, [(ONE, 1)])]
    expected = {"service": text.replace("\udc80", "?").replace("\ud800", "?"), "z": "last"}
    assert [each.labels for each in Scrape(written(PrometheusText, rows)).samples] == [expected]
    assert [each["Labels"] for each in json.loads(written(NomadJson, rows))["Gauges"]] == [expected]


def test_a_metrics_lines_stand_together():
    text = written(PrometheusText, [Row({"n": n}, [(ONE, 1), (TWO, 0.5)]) for n in "ab"])
    assert text.splitlines() == [
        *("# HELP muster_one One.", "# TYPE muster_one gauge", 'muster_one{n="a"} 1', 'muster_one{n="b"} 1'),
        *(
            "# HELP muster_two Two.",
            "# TYPE muster_two gauge",
            'muster_two{n="a"} 0.5',
            'muster_two{n="b"} 0.5',
        ),
    ]


def test_timings_are_a_histogram_or_a_sample_in_seconds():
    timings, seconds = Timings(), [0.002, 0.001, 0.003, 100]
    for each in seconds:
        timings.note(round(each * SECOND))
    rows = [Row({}, [(Metric("muster.t", "T.", "histogram"), timings)])]

    found = Scrape(written(PrometheusText, rows))
    buckets = found.by("le", "muster_t_bucket")
    assert [buckets[each] for each in ("0.001", "0.002", "0.005", "60", "+Inf")] == [1, 2, 3, 3, 4]
    assert (found.value("muster_t_count"), found.value("muster_t_sum")) == (4, 100.006)
    document = json.loads(written(NomadJson, rows))
    assert document["Timestamp"] == "1970-01-02 00:00:00 +0000 UTC"
    (sample,) = document["Samples"]
    assert [sample[each] for each in ("Count", "Min", "Max", "Mean", "Stddev")] == pytest.approx(
        [4, 0.001, 100, statistics.mean(seconds), statistics.stdev(seconds)]
    )


def test_the_limit_keeps_the_first_and_counts_only_what_the_reader_may_see():
    sheet = Sheet(TelemetrySettings(), "host", 0)
    for number in range(5):
        for namespace in ("hidden", "shop"):
            sheet.add(Row({"n": f"{namespace}{number}"}, [(ONE, 1), (TWO, 1)], namespace))
    sheet.add(Row({"n": "general"}, [(ONE, 1)]))

    found = Scrape(written(PrometheusText, sheet.rows_for(frozenset({"shop"}), limit=5)))
    assert set(found.by("n", "muster_one")) == {"general", "shop0", "shop1"}
    assert found.value("muster_scrape_omitted_series") == 6


def test_each_change_is_timed_from_when_it_was_seen():
    now = 0
    delays = ReportDelays(lambda: now)
    for sequence in (1, 2, 3):
        delays.note_change("a", sequence)
        now += 10 * MILLISECOND
    for _ in range(2):
        delays.note_shown("a", 2)
    assert (delays.timings.count, delays.timings.sum) == (2, 50 * MILLISECOND)
    assert delays.longest_wait() == 10 * MILLISECOND

    for sequence in range(4, 1000):
        delays.note_change("a", sequence)
    delays.note_shown("a", 999)
    assert (delays.timings.count, delays.longest_wait()) == (10, 0)
