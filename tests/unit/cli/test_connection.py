import os
import signal
import socket
import ssl
import subprocess
import sys

import pytest

from muster.client import http
from muster.client.settings import Settings
from tests.harness.programs import require

MUSTER = [sys.executable, "-m", "muster"]


def test_no_agent_says_what_to_do(muster):
    result = muster("job", "status")
    assert result.code == 1
    assert f"no agent answers at {os.environ['NOMAD_ADDR']}" in result.err
    assert "muster agent -dev" in result.err


@pytest.mark.parametrize(
    "address", ["localhost:4646", "ftp://x", "http://", "http://[", "http://x:y", "http://a b", "unix://"]
)
def test_a_malformed_address(muster, address):
    assert "is not an agent's address" in muster("job", "status", "-address", address).err


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b"HTTP/1.1 200 OK\r\n\r\n<html>", "is not JSON"),
        (b"HTTP/1.1 200 OK\r\n\r\n", "is not JSON"),
        (b"HTTP/1.1 200 OK\r\n\r\n" + b"[" * 100_000, "is not JSON"),
        (b'HTTP/1.1 200 OK\r\n\r\n{"other": "API"}', "cannot make sense"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n[]", "closed the connection"),
        (b"", "closed the connection"),
        (b"SSH-2.0\r\n", "does not speak HTTP"),
        (b"HTTP/1.1 403 Forbidden\r\n\r\nPermission \x1b[2Jdenied", "Permission \\x1b[2Jdenied (HTTP 403)"),
        (
            b"HTTP/1.1 502 Bad Gateway\r\nContent-Type: text/html\r\n\r\n<html>",
            "answered HTTP 502 Bad Gateway",
        ),
    ],
    ids=range(9),
)
def test_a_strange_answer_gets_one_line(muster, agent, raw, message):
    agent.answers["/v1/jobs"] = raw
    result = muster("job", "status")
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1)
    assert message in result.err


def test_limits_of_size_and_time(muster, agent, monkeypatch):
    agent.answer("/v1/jobs", b"[" + b" " * 100 + b"]")
    monkeypatch.setattr(http, "MAX_ANSWER_BYTES", 100)
    assert "over 100 bytes" in muster("job", "status").err
    monkeypatch.setattr(http, "WRITE_TIMEOUT_SECONDS", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = muster("system", "gc", f"-address=http://127.0.0.1:{silent.getsockname()[1]}")
    assert "may or may not have been made" in result.err


def test_the_environment_is_used_and_flags_win(muster, agent, monkeypatch):
    agent.answer("/v1/service/a%2Fb/..%3F", b"")
    for name, value in {
        "NAMESPACE": "team",
        "REGION": "west",
        "TOKEN": "secret\n",
        "HTTP_AUTH": "a:b",
    }.items():
        monkeypatch.setenv(f"NOMAD_{name}", value)
    assert muster("service", "delete", "-region=east", "a/b", "..?").code == 0
    [(target, headers, _)] = agent.requests
    assert target == "/v1/service/a%2Fb/..%3F?namespace=team&region=east"
    assert (headers["X-Nomad-Token"], headers["Authorization"]) == ("secret", "Basic YTpi")
    assert "token holds characters" in muster("job", "status", "-token", "a\r\nb: c").err


def test_a_password_in_the_address_is_not_shown(muster):
    address = os.environ["NOMAD_ADDR"].replace("//", "//user:hunter2@")
    error = muster("job", "status", "-address", address).err
    assert "no agent answers" in error
    assert "hunter2" not in error


def test_a_stale_answer_is_warned_about_once(muster, agent):
    agent.answer("/v1/services", [], headers={"X-Muster-Stale": "the disk is full"})
    result = muster("service", "list")
    assert (result.code, len(agent.requests)) == (0, 2)
    assert result.err == "Warning: this answer may be out of date: the disk is full\n"


def test_a_unix_socket(muster, serve):
    serve("api.sock", socket.AF_UNIX).answer("/v1/jobs", [])
    assert muster("job", "status", "-address=unix://api.sock").out == "No running jobs\n"


def test_mutual_tls(muster, serve, agent, tmp_path):
    (tmp_path / "ca").mkdir()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca/cert.pem"
    name = ["-subj", "/CN=test", "-addext", "subjectAltName=DNS:server.global.nomad"]
    subprocess.run([require("openssl"), *request.split(), *name], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca/cert.pem")
    context.load_cert_chain("ca/cert.pem", "key.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    server = serve(tls=context)
    server.answer("/v1/jobs", [])

    def status(flags):
        return muster(
            "status", f"-address=https://127.0.0.1:{server.socket.getsockname()[1]}", *flags.split()
        )

    client, named = "-client-cert=ca/cert.pem -client-key=key.pem", "-tls-server-name=server.global.nomad"
    assert status(f"{client} {named} -ca-cert=ca/cert.pem").code == 0
    assert status(f"{client} {named} -ca-path=ca").code == 0
    assert status(f"{client} -tls-skip-verify").code == 0
    assert "NOMAD_CACERT" in status(f"{client} {named}").err
    assert "mismatch" in status(f"{client} -ca-path=ca").err
    assert status("-tls-skip-verify").code == 1
    assert "together" in status("-client-key=key.pem").err
    assert "not valid, unencrypted PEM" in status("-ca-cert=key.pem").err
    assert "No such file" in status("-ca-cert=absent").err
    assert len(server.requests) == 3


def test_a_broken_pipe_is_silent(muster):
    reader, writer = os.pipe()
    os.close(reader)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    result = subprocess.run([*MUSTER, "version"], stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_ctrl_c_is_silent(muster):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"-address=http://127.0.0.1:{silent.getsockname()[1]}"
        process = subprocess.Popen([*MUSTER, "status", address], stderr=subprocess.PIPE)
        with silent.accept()[0] as connection:
            connection.recv(1)
            process.send_signal(signal.SIGINT)
            assert (process.communicate()[1], process.returncode) == (b"", 130)


def test_a_shared_connection_that_was_dropped_is_replaced(agent):
    """This server hangs up after each answer, without saying that it will."""
    agent.answer("/v1/jobs", [])
    client = http.ConsulClient(Settings(os.environ["NOMAD_ADDR"], keep_alive=True))
    assert [client.fetch("GET", ["jobs"], {})[0] for _ in range(3)] == [b"[]"] * 3
    client.close_idle()
    assert len(agent.requests) == 3
