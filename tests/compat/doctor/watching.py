"""A doctor that runs in the background."""

import json
import subprocess
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from tests.harness.api import Api
from tests.harness.programs import MUSTER


def read_metrics(port=9646, host="127.0.0.1"):
    """By name, followed by the values of its labels in the order of their names."""
    return {
        (
            sample.name.removeprefix("muster_doctor_"),
            *dict(sorted(sample.labels.items())).values(),
        ): sample.value
        for family in text_string_to_metric_families(Api(port, host).request("GET", "/metrics").text)
        for sample in family.samples
    }


@contextmanager
def watching(ward, server, *flags, **environment):
    """Gives a function that returns the reports so far."""
    output, log = ward.folder / "watch.jsonl", ward.folder / "watch.log"
    with output.open("w") as stdout, log.open("w") as stderr:
        process = subprocess.Popen(
            [MUSTER, "doctor", "-watch", "-json", *flags],
            env=ward.doctor_environment(server, **environment),
            cwd=ward.folder,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
    try:
        yield lambda: [json.loads(line) for line in output.read_text().split("\n")[:-1]]
        assert process.poll() is None
    finally:
        process.terminate()
        process.wait()
        print(output.read_text(), log.read_text())
    assert "Traceback" not in log.read_text()
