"""In a released version of its protocol, each side still says what the other side's release expects."""

import json
from pathlib import Path

import pytest

from muster.drivers.supervisor.protocol import PROTOCOL_VERSION, spoken_versions
from tests.formats.losses import losses
from tests.formats.supervisor_talk import record


def said_by(who, lines):
    return [json.loads(line.partition("\t")[2]) for line in lines if line.startswith(who)]


@pytest.mark.parametrize("version", spoken_versions(PROTOCOL_VERSION))
def test_the_requests_are_the_same_and_no_answer_has_lost_a_field(tmp_path, monkeypatch, version):
    monkeypatch.setattr("muster.drivers.supervisor.launcher.PROTOCOL_VERSION", version)
    stored = (Path(__file__).parent / f"supervisor/v{version}.lines").read_text().splitlines()
    now = record(tmp_path)
    for who in ("agent", "fields"):
        assert said_by(who, now) == said_by(who, stored)
    answers = said_by("supervisor", now)
    for answer in said_by("supervisor", stored):
        assert any(not losses(answer, each) for each in answers), answer
