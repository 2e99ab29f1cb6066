import pytest

from muster.text.decoding import EncodingError, decode
from muster.text.duration import format_duration, parse_duration
from muster.text.suggest import did_you_mean


@pytest.mark.parametrize(
    ("text", "nanoseconds"),
    [
        ("0s", 0),
        ("15ns", 15),
        ("1.5µs", 1500),
        ("250ms", 250_000_000),
        ("-10s", -10_000_000_000),
        ("1m0.5s", 60_500_000_000),
        ("1h30m0s", 5_400_000_000_000),
    ],
)
def test_durations_read_and_print_as_in_go(text, nanoseconds):
    assert parse_duration(text) == nanoseconds
    assert format_duration(nanoseconds) == text


@pytest.mark.parametrize("text", ["", "5", "s", ".s", "1d", "1 s", "--1s", "9999999999h"])
def test_bad_durations_are_named(text):
    with pytest.raises(ValueError, match=f'"{text}" is'):
        parse_duration(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_windows_file_reads_like_a_clean_one(encoding):
    assert decode("café\r\nb\r\n".encode(encoding), "f") == "café\nb\n"


def test_a_byte_that_is_not_text_is_located():
    with pytest.raises(EncodingError, match=r"^job\.hcl:2:4: byte 0xe9"):
        decode("a\r\ncafé\n".encode("latin-1"), "job.hcl")


def test_suggestions_need_a_close_name():
    assert did_you_mean("conut", ["count", "task"]) == ' Did you mean "count"?'
    assert did_you_mean("zebra", ["count", "task"]) == ""
