"""Cron lines, time zones, durations and ranges of numbers."""

from datetime import datetime

from hypothesis import given
from hypothesis import strategies as st

from muster.model.launch import Periodic, next_launch
from muster.text.cron import CronError, parse_cron
from muster.text.duration import SECOND, format_duration, parse_duration
from muster.text.ranges import format_numbers, parse_ranges
from muster.text.time_zone import time_zone
from tests.fuzz.fuzzing import damaged, fuzz, soup
from tests.fuzz.values import ODD_TEXTS

LINES = ["*/5 * * * *", "0 2 L * ?", "30 0 2 15W,LW jan-mar * 2027-2099/2", "0 0 * 2 5#5,0L", "@weekly"]
TERMS = [*"0123457*?/-,#LW ", "31", "29", "sun", "feb", "2099", *ODD_TEXTS]
FIELDS = st.just("*") | st.sampled_from(["0", "2", "1-5", "*/2", "2,3", "7", "L", "31W", "5L", "0#5", "2/1"])
ZONES = ["UTC", "Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia", "America/Havana", "Africa/Casablanca"]
UNITS = [*"0159.-+ hms", "ns", "µs", "9" * 19, *ODD_TEXTS]


@fuzz(120)
@given(
    damaged(LINES, soup(TERMS, 2)) | st.lists(FIELDS, min_size=5, max_size=7).map(" ".join),
    st.sampled_from(ZONES),
    st.integers(0, 2**32),
)
def test_any_cron_line_is_refused_or_due_later_at_a_time_that_it_names(line, zone, after):
    try:
        time = next_launch(Periodic(spec=line, time_zone=zone), after * SECOND)
    except CronError as error:
        assert str(error).isprintable()
        return
    if time is not None:
        shown, named = datetime.fromtimestamp(time // SECOND, time_zone(zone)), parse_cron(line)
        assert time > after * SECOND
        assert shown.minute in named.minutes and shown.hour in named.hours and shown.month in named.months


@fuzz(50)
@given(damaged([*ZONES, "Europe", "Etc/GMT+1"], soup([*ODD_TEXTS, "A", "_"], 2)))
def test_any_name_is_that_zone_or_none(name):
    zone = time_zone(name)
    assert zone is None or zone.key == (name or "UTC")


@fuzz(80)
@given(soup(UNITS, 6) | damaged(["1h30m", "-1.5s", "2562047h47m16.854775807s"], soup(UNITS, 2)))
def test_any_duration_is_refused_or_fits_64_bits(text):
    try:
        assert abs(parse_duration(text)) < 2**63
    except ValueError as error:
        assert "duration" in str(error)


@fuzz(80)
@given(st.integers(1 - 2**63, 2**63 - 1))
def test_a_duration_comes_back_from_its_text(nanoseconds):
    assert parse_duration(format_duration(nanoseconds)) == nanoseconds


@fuzz(30)
@given(damaged(["22,80, 8500-8600"], soup(TERMS, 2)))
def test_any_ranges_are_refused_or_come_back_from_their_numbers(text):
    try:
        ranges = parse_ranges(text, 1, 9999)
    except ValueError as error:
        assert str(error).startswith(('"', "the range"))
        return
    numbers = (number for first, last in ranges for number in range(first, last + 1))
    assert parse_ranges(format_numbers(numbers), 1, 9999) == ranges
