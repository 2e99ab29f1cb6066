"""The samples that `muster config check` is tested with are configs that the real programs accept."""

import subprocess

from tests.harness.network import private_network
from tests.harness.programs import ROOT, clean_environment, require, require_nomad

SAMPLES = ROOT / "tests/unit/agent/samples"


def validate(*command):
    environment = clean_environment(CHECKPOINT_DISABLE="1")
    with private_network():
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr


def test_nomad_accepts_its_samples():
    validate(require_nomad(), "config", "validate", SAMPLES / "nomad.d")


def test_consul_accepts_its_samples():
    validate(require("consul"), "validate", SAMPLES / "consul.d")
