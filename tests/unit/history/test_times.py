import time

import pytest

from muster.cli.errors import CommandError
from muster.cli.service.past import local_time, time_parameter
from muster.text.instant import parse_instant

NOON = 1_772_366_400 * 10**9  # 2026-03-01T12:00:00Z


@pytest.fixture(autouse=True)
def in_berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2026-03-01T12:00:00Z", NOON),
        ("2026-03-01t07:00:00.000000001-05:00", NOON + 1),
        ("2026-03-01 13:00", NOON),
        ("2026-03-01", NOON - 13 * 3600 * 10**9),
        ("10m", f"{600 * 10**9}ns"),
        ("1h30m ago", f"{5400 * 10**9}ns"),
        ("2d1s", f"{172_801 * 10**9}ns"),
    ],
)
def test_a_time(text, meant):
    assert time_parameter("-at", text) == str(meant)


def test_a_time_of_today():
    assert parse_instant("9:00:01", today="2026-03-01") == NOON - (4 * 3600 - 1) * 10**9
    assert parse_instant("9:00:01") is parse_instant("2026-03-01T09:00:01") is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (each, "Give RFC 3339")
            for each in ("", "yesterday", "10", "-5m", "2d-1h", "١٢:٠٠", "9" * 5000 + "d")
        ),
        ("25:00", "hour must be"),
        ("2026-02-30", "day"),
        ("0001-01-01", "from 1970"),
        ("2026-03-29 02:30", "skipped it or showed it twice"),
        ("2026-10-25 02:30", "skipped it or showed it twice"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_time(text, cause):
    with pytest.raises(CommandError, match=f"^-at: .* is no time.*{cause}"):
        time_parameter("-at", text)


def test_a_changes_shown_time_is_one_at_which_it_had_happened():
    assert local_time(NOON + 1) == "2026-03-01T13:00:00.001+01:00"
    assert int(time_parameter("-at", local_time(NOON + 1))) > NOON
