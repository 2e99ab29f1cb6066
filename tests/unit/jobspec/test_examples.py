import secrets

import pytest

from muster.jobspec.admit import admit_job
from muster.jobspec.parse.job_file import parse_job_file
from tests.harness.programs import ROOT


@pytest.mark.parametrize(("name", "driver"), [("hello", "raw_exec"), ("exec", "exec"), ("docker", "docker")])
def test_an_example_is_admitted_without_a_warning(name, driver):
    path = ROOT / "examples" / f"{name}.nomad.hcl"
    admitted = admit_job(parse_job_file(path.read_text(), path.name, random_bytes=secrets.token_bytes))
    assert admitted.warnings == ()
    assert {task.driver for group in admitted.job.task_groups for task in group.tasks} == {driver}
