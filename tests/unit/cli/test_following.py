"""What the commands that wait show, for answers that are hard to get from a real agent on cue."""

import io
import os
import pty
import subprocess
import threading
from contextlib import suppress

import pytest

from muster.cli import polling, rollout
from muster.cli.job import restart
from muster.client.errors import RefusedError, UnreachableError
from muster.client.nomad import NomadClient
from muster.client.settings import Settings
from tests.harness.programs import MUSTER
from tests.harness.waiting import eventually

ID = "ab000000-0000-0000-0000-000000000000"


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(polling, "POLL_SECONDS", 0.001)


def publish(agent, status, healthy=0, allocations=(), description="Words"):
    group = {"DesiredTotal": 4, "DesiredCanaries": 0, "Promoted": False, "AutoPromote": False}
    group |= {"PlacedAllocs": 4, "HealthyAllocs": healthy, "UnhealthyAllocs": 0}
    deployment = {"ID": ID, "Namespace": "n", "JobID": "j", "JobVersion": 1, "CreateIndex": 5}
    deployment |= {"Status": status, "StatusDescription": description, "TaskGroups": {"g\x1b[2J": group}}
    agent.answer(f"/v1/deployment/allocations/{ID}", list(allocations))
    agent.answer("/v1/deployments", [deployment])
    agent.answer("/v1/muster/services", b"", 404)
    agent.answer(f"/v1/deployment/{ID}", deployment)
    agent.answer("/v1/job/j/deployments", [deployment])


def allocation(number, healthy):
    return {
        "ID": f"{number:08}{ID[8:]}",
        "Namespace": "n",
        "TaskGroup": "g",
        "CreateIndex": number,
        "DesiredStatus": "run",
        "ClientStatus": "running",
        "DeploymentStatus": {"Healthy": healthy},
    }


def test_a_terminal_gets_bars_that_are_redrawn_in_place(agent):
    publish(agent, "running", healthy=1)
    ours, theirs = pty.openpty()
    command = [MUSTER, "deployment", "status", "-monitor", "-wait=10ms", "ab"]
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
        while chunk := terminal.read(4096):
            shown += chunk
            if b"[##########..........]" in shown:
                publish(agent, "successful", healthy=4)
            elif b"[#####...............]" in shown:
                publish(agent, "running", healthy=2)
    assert process.wait() == 0
    frames = shown.split(b"\r\x1b[2A\x1b[J")
    assert all(frame.count(b"\n") == 2 for frame in frames[1:-1])
    assert b"2 of 4 healthy" in frames[-2]
    assert b"successful" in frames[-1]
    assert b"\x1b[2J" not in shown


def test_a_slow_allocation_is_explained_once_before_its_verdict(muster, agent, monkeypatch):
    monkeypatch.setattr(rollout, "EXPLAIN_DELAY_AFTER_SECONDS", 0)
    check = {"Check": "alive", "Service": "web", "Status": "failure", "Output": "503\n\x1b"}
    slow = allocation(1, None)
    agent.answer(f"/v1/client/allocation/{slow['ID']}/checks", {"c": check})
    publish(agent, "running", allocations=[slow])

    def end_it():
        eventually(lambda: len(agent.requests) > 10)
        publish(agent, "cancelled", allocations=[slow])

    threading.Thread(target=end_it).start()
    out = muster("deployment", "status", "-monitor", "ab").out
    assert out.count('Check "alive" of service "web": failure: 503 \\x1b') == out.count("0 of 4 healthy") == 1
    assert "muster alloc status -namespace=n 00000001" in out
    assert "\x1b" not in out


def test_only_the_first_unhealthy_allocations_are_explained(muster, agent):
    sick = [allocation(number, False) | {"ClientStatus": "failed"} for number in range(8)]
    publish(agent, "failed", allocations=sick, description="Failed - not rolling back to job version 0")
    out = muster("deployment", "status", "-monitor", "ab").out
    assert out.count("is unhealthy") == 5
    assert "3 more allocations are unhealthy" in out
    assert "revert" not in out


def test_a_revert_that_needs_no_deployment_is_not_waited_for(muster, agent):
    publish(agent, "failed", description="Failed - rolling back to job version 0")
    agent.answer("/v1/job/j/evaluations", [{"Status": "pending", "WaitUntil": "2090-01-01T00:00:00Z"}])
    assert "took no deployment" in muster("deployment", "status", "-monitor", "ab").out


@pytest.mark.parametrize(("replies", "batches"), [("y\n\n", 3), ("y\nn\n", 2), ("", 1), ("soon\n1ms\n", 3)])
def test_restart_asks_between_batches(muster, agent, monkeypatch, replies, batches):
    sent, terminal = [], io.TextIOWrapper(io.BytesIO(replies.encode()))
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setattr("sys.stdin", terminal)
    monkeypatch.setattr(restart, "restart_batch", lambda *arguments: sent.append(len(arguments[2])) or 0)
    job = {"ID": "j", "Namespace": "n", "Type": "service", "TaskGroups": [{"Name": "g", "Tasks": []}]}
    agent.answer("/v1/jobs", [job])
    agent.answer("/v1/job/j", job)
    agent.answer("/v1/job/j/allocations", [allocation(number, True) for number in range(5)])
    assert muster("job", "restart", "-batch-size=30%", "-batch-wait=ask", "j").code == 0
    assert sent == [2, 2, 1][:batches]


def test_polling_outlasts_a_short_outage_but_not_a_refusal_or_a_long_one(monkeypatch, capsys):
    def polled(*outcomes):
        left = list(outcomes)

        def read():
            if isinstance(outcome := left.pop(0), Exception):
                raise outcome
            return outcome

        return next(polling.poll(read))

    assert polled(UnreachableError("away"), RefusedError(500, "no leader"), "back") == "back"
    assert capsys.readouterr().err.count("trying again") == 1
    with pytest.raises(RefusedError):
        polled(RefusedError(404, "gone"), "back")
    monkeypatch.setattr(polling, "MAX_OUTAGE_SECONDS", -1)
    with pytest.raises(UnreachableError):
        polled(UnreachableError("away"), "back")


def test_a_rollout_that_was_reverted_points_to_the_history(agent, capsys):
    services = [
        {"Namespace": "default", "Name": name, "JobIDs": [job], "Verdict": "healthy"}
        for name, job in (("a b", "j"), ("other", "k"))
    ]
    agent.answer("/v1/muster/services", services)
    client = NomadClient(Settings(os.environ["NOMAD_ADDR"]))
    rollout._point_to_services(client, {"Status": "successful", "Namespace": "default", "JobID": "j"})
    assert capsys.readouterr().out.endswith(":\n  muster service history 'a b'\n")
