"""Periodic and parameterized jobs: with Nomad's CLI, and beside real Nomad."""

import re

from tests.harness.batch import batch_job, children_of, output_of
from tests.harness.programs import require_nomad
from tests.harness.waiting import eventually


def test_nomads_cli_dispatches_and_forces(agent, tmp_path):
    def nomad(*arguments):
        result = agent.cli(*arguments, program=require_nomad())
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    agent.run(
        batch_job(
            "convert",
            'echo "$NOMAD_META_input $NOMAD_META_size"; cat local/in/data',
            {"DispatchPayload": {"File": "in/data"}},
            ParameterizedJob={"Payload": "required", "MetaRequired": ["input"], "MetaOptional": ["size"]},
            Meta={"size": "small"},
        )
    )
    payload = tmp_path / "payload"
    payload.write_bytes(bytes(range(256)))
    command = ("job", "dispatch", "-meta", "input=a b", "-idempotency-token", "once", "convert", payload)
    child = re.search(r"Dispatched Job ID = (\S+)", nomad(*command))[1]
    assert re.fullmatch(r"convert/dispatch-\d{10}-[0-9a-f]{8}", child)
    assert output_of(agent.api, child) == b"a b small\n" + bytes(range(256))
    assert f'Job "{child}" already dispatched with idempotency token "once"' in nomad(*command)
    refused = agent.cli("job", "dispatch", "convert", payload, program=require_nomad())
    assert refused.returncode == 1 and "required meta keys: [input]" in refused.stderr
    eventually(lambda: children_of(agent.api, "convert") == {"Pending": 0, "Running": 0, "Dead": 1})

    agent.run(batch_job("report", "echo $NOMAD_JOB_ID", Type="sysbatch", Periodic={"Specs": ["0 0 30 2 *"]}))
    assert 'finished with status "complete"' in nomad("job", "periodic", "force", "report")
    (stub,) = agent.api.get("/v1/jobs?prefix=report/")
    assert output_of(agent.api, stub["ID"]).decode() == f"{stub['ID']}\n"
    assert child in nomad("job", "status", "convert")
    assert stub["ID"] in nomad("job", "status", "report")
