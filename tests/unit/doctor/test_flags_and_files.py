"""Bad flags and files get one message, and nothing is asked of any cluster."""

import json
import os
import socket
import subprocess
from datetime import UTC, datetime

import pytest

from muster.doctor.diagnose.remedy import Deregister
from muster.doctor.repair.journal import Journal, Removal, read_journal
from muster.doctor.repair.scripts import script_path, write_script
from tests.harness.programs import require

REMOVAL = Removal(format=1, time=datetime(2026, 1, 1, tzinfo=UTC), provider="consul", node="nœud")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-settle=5", "is not a duration"),
        ("-settle=-1s", "between 0s and 24h"),
        ("-setle=1s", 'Did you mean "-settle"'),
        ("-force", "-force does nothing without -fix"),
        ("-fix -max-repairs=0", "-max-repairs does nothing without -watch"),
        ("-from=a -fix", "-from and -fix cannot be given together"),
        ("-undo=a -job=b", "-undo and -job cannot be given together"),
        ("-local -node=a", "-local and -node cannot be given together"),
        ("-job=", "-job is empty"),
        ("-address=nomad:4646", "is not an agent's address"),
        ("-consul-agents=http://one-host", "{address} or {node}"),
        ("-consul -consul-token-file=absent", "cannot read absent"),
        ("-from=absent", "cannot read absent"),
        ("-from=.", "cannot read ."),
        ("-from=empty", "empty is not a file that -save wrote"),
        ("-from=newer", "has format 2"),
        ("-undo=newer", "newer:1 has format 2"),
        ("-undo=prose", "prose:1 is not a line of the doctor's journal"),
        ("-save=absent/file", "cannot write absent/file"),
        ("-fix -yes -html=absent/page", "cannot write absent/page"),
        ("-watch -html=.", "not a regular file"),
        (f"-html={'a' * 300}", "File name too long"),
        ("-html=", "-html is empty"),
        ("-undo=a -html=b", "-undo and -html cannot be given together"),
        ("-from=prose -html=./prose", "-html would overwrite the file of -from"),
        ("-fix -journal=a -html=a", "-html would overwrite the file of -journal"),
        ("-fix -journal=.", "not a regular file"),
        ("-fix -scripts=prose", "cannot write"),
        ("-watch -interval=0s", "1s or more"),
        ("-watch -metrics-address=9646", "HOST:PORT"),
    ],
)
def test_bad_flags(muster, agent, tmp_path, monkeypatch, flags, message):
    monkeypatch.setenv("CONSUL_HTTP_ADDR", os.environ["NOMAD_ADDR"])
    for name, content in {"empty": "", "newer": '{"Format": 2}\n', "prose": "Dear doctor\n"}.items():
        (tmp_path / name).write_text(content)
    result = muster("doctor", *flags.split())
    assert (result.code, result.out, agent.requests) == (1, "", [])
    assert message in result.err


def test_a_busy_metrics_port(muster):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = muster(
            "doctor", "-watch", "-consul=false", f"-metrics-address=127.0.0.1:{busy.getsockname()[1]}"
        )
    assert result.code == 1
    assert "Address already in use" in result.err


def test_a_journal_survives_a_torn_line_and_an_editor(tmp_path):
    journal = Journal(tmp_path / "journal", announce=print)
    journal.append([REMOVAL])
    line = journal.path.read_bytes()
    assert journal.path.stat().st_mode & 0o077 == 0
    for length in range(1, len(line) - 1):
        journal.path.write_bytes(line + line[:length])
        journal.append([REMOVAL])
        assert read_journal(journal.path) == ([REMOVAL, REMOVAL], [2]), length
    journal.path.write_bytes(b"\xef\xbb\xbf" + line.replace(b"\n", b"\r\n\r\n"))
    assert read_journal(journal.path) == ([REMOVAL], [])


def test_a_script_keeps_names_as_text_and_checks_its_agent(agent, tmp_path):
    require("curl")
    node, service_id = "../n'1 $(touch pwned)", "_nomad-task-`touch pwned`/'\"{a,b}\né"
    remedy = Deregister("dc1", node, "script", (service_id,))
    script = script_path(tmp_path, remedy, "dc1")
    write_script(script, [remedy])
    assert script.parent == tmp_path
    path = "/v1/agent/service/deregister/_nomad-task-%60touch%20pwned%60%2F%27%22%7Ba%2Cb%7D%0A%C3%A9"
    for each in (path, "/v1/catalog/deregister", "/v1/agent/checks"):
        agent.answer(each, {})

    def run(name):
        agent.answer("/v1/agent/self", {"Config": {"NodeName": name}})
        environment = {
            "PATH": os.environ["PATH"],
            "CONSUL_HTTP_ADDR": os.environ["NOMAD_ADDR"],
            "CONSUL_HTTP_TOKEN": "s3",
        }
        return subprocess.run([script], env=environment).returncode

    assert (run(node + "0"), len(agent.requests)) == (1, 2)
    assert run(node) == 0
    (first, headers, _), (_, _, body) = agent.requests[-2:]
    assert (first, headers["X-Consul-Token"]) == (path, "s3")
    assert json.loads(body) == {"Node": node, "ServiceID": service_id}
    assert list(tmp_path.iterdir()) == [script]
