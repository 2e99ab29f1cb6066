from typing import Any

import pytest
from msgspec import Struct, field

from muster.wire.decode import MAX_NESTING, InputError, decode_request


class Target(Struct, rename="pascal"):
    task_name: str
    weight: int = 1


class Request(Struct, rename="pascal"):
    job_id: str = field(default="", name="JobID")
    count: int | None = None
    force: bool = False
    meta: dict[str, str] = {}
    tags: list[str] = []
    targets: tuple[Target, ...] = ()
    primary: Target | None = None
    job: dict[str, Any] | None = None


def test_keys_match_in_any_case_but_a_users_keys_keep_theirs():
    body = b'{"jobid": "a", "META": {"Key": "v"}, "primary": {"taskNAME": "t"}, "job": {"iD": null}, "X": 1}'
    assert decode_request(body, Request) == Request(
        job_id="a", meta={"Key": "v"}, primary=Target("t"), job={"iD": None}
    )


def test_null_means_unset():
    body = b'{"JobID": null, "Force": null, "Meta": {"a": null}, "Tags": [null], "Targets": null}'
    assert decode_request(body, Request) == Request(meta={"a": ""}, tags=[""])
    assert decode_request(b"null", Request) == Request()


def test_a_byte_order_mark_and_accents_read_cleanly():
    assert decode_request('\ufeff{"JobID": "café"}\r\n'.encode(), Request).job_id == "café"


def test_the_bounds_themselves_are_allowed():
    assert decode_request(b'{"Count": 9223372036854775807}', Request).count == 2**63 - 1
    depth = MAX_NESTING - 2
    assert decode_request(b'{"Job": {"a": %s}}' % (b"[" * depth + b"1" + b"]" * depth), Request).job


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b" ", "is empty"),
        (b"{", "not valid JSON"),
        (b"{} {}", "not valid JSON"),
        (b'{"JobID": "\xff"}', "UTF-8"),
        (b'{"JobID": "\\ud800"}', "not valid JSON"),
        (b'{"Count": 1e999}', "not valid JSON"),
        (b'{"Count": ' + b"9" * 5000 + b"}", "not valid JSON"),
        (b"[]", "the request body must be an object, not a list"),
        (b'{"count": "1"}', "Count must be a whole number, not a string"),
        (b'{"Count": true}', "Count must be a whole number, not true"),
        (b'{"Count": 1.5}', "Count must be a whole number, not 1.5"),
        (b'{"Count": 9223372036854775808}', "Count does not fit in 64 bits"),
        (b'{"Job": {"a": [-9223372036854775809]}}', "Job.a[0] does not fit in 64 bits"),
        (b'{"targets": [{"TaskName": "a"}, {"weight": 2}]}', "Targets[1].TaskName is missing"),
        (b'{"Targets": [null]}', "TaskName"),
        (b'{"Meta": {"a\\u001b": 1}}', "Meta.a\\x1b must be a string, not a whole number"),
        (b'{"Job": ' + b"[" * 65 + b"]" * 65 + b"}", "nested more than 64"),
        (b"[" + b"1," * 250_000 + b"1]", "more than 250,000 values"),
        (b"[" * 200_000, "nested more than 64"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_bad_input_names_its_cause(body, message):
    with pytest.raises(InputError) as raised:
        decode_request(body, Request)
    assert message in str(raised.value)
