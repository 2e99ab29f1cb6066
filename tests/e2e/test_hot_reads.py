"""The short cut for repeated reads gives what the full server gives, on one connection that does both."""

import http.client
import json
import socket
import time
from contextlib import closing

import pytest

from tests.harness.waiting import eventually

PATH = "/v1/health/service/db"


def register(agent, port, **fields):
    agent.consul.put("/v1/agent/service/register", {"Name": "db", "Port": port, **fields})


def ask(connection, path=PATH, method="GET", **headers):
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    fields = {name: value for name, value in response.getheaders() if name != "Date"}
    return response.status, fields, response.read()


def takes_the_short_cut(connection):
    """Only the full server dates its answers."""
    connection.request("GET", PATH)
    response = connection.getresponse()
    assert response.status == 200 and response.read()
    return response.getheader("Date") is None


def raw_responses(stream, count):
    file = stream.makefile("rb")
    for _ in range(count):
        status = int(file.readline().split()[1])
        yield status, file.read(int(http.client.parse_headers(file)["Content-Length"]))


@pytest.fixture
def connection(agent):
    with closing(http.client.HTTPConnection("127.0.0.1", agent.consul.port, timeout=60)) as connection:
        yield connection


def test_a_repeated_read_follows_each_change_and_equals_the_full_servers(agent, connection):
    for port in (1, 2):
        register(agent, port)
        first, again = ask(connection), ask(connection)
        assert first == again
        assert json.loads(first[2])[0]["Service"]["Port"] == port
    assert ask(connection, Origin="http://elsewhere.test")[0] == 403
    assert ask(connection, f"{PATH}?passing=maybe")[0] == 400
    assert ask(connection, "/v1/kv/a", "PUT")[0] == 200
    assert not takes_the_short_cut(connection)
    assert ask(connection) == first


def test_other_reads_on_its_connection_do_not_end_the_short_cut(agent, connection):
    register(agent, 1, Tags=["x" * 30_000])
    for path, status in (("/v1/catalog/services", 200), ("/v1/nothing", 404), ("/v1/agent/services", 200)):
        assert ask(connection, path)[0] == status
        assert takes_the_short_cut(connection)


def test_a_repeated_read_waits_behind_another_kind_of_blocking_query(agent, connection):
    register(agent, 1)
    index = ask(connection, "/v1/kv/a")[1]["X-Consul-Index"]
    request = "GET {} HTTP/1.1\r\nHost: localhost\r\n\r\n".format
    connection.sock.sendall(request(PATH).encode())
    ((_, read),) = raw_responses(connection.sock, 1)
    for path in (f"/v1/kv/a?raw&index={index}", PATH):
        connection.sock.sendall(request(path).encode())
        agent.consul.get("/v1/agent/self")
    agent.consul.put("/v1/kv/a", b"woken")
    assert list(raw_responses(connection.sock, 2)) == [(200, b"woken"), (200, read)]


def test_a_body_that_looks_like_a_read_stays_a_body(agent, connection):
    register(agent, 1)
    read = f"GET {PATH} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    other = b"GET /v1/status/leader HTTP/1.1\r\nHost: localhost\r\n\r\n"
    write = b"PUT /v1/kv/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(read)
    connection.connect()
    for sent in (other, read, other + write, read):
        connection.sock.sendall(sent)
        ((status, body),) = raw_responses(connection.sock, 1)
        assert status == 200
    assert (body.strip(), agent.consul.request("GET", "/v1/kv/a?raw").body) == (b"true", read)


def test_a_blocking_query_that_timed_out_waits_again(agent, connection):
    register(agent, 1)
    index = ask(connection)[1]["X-Consul-Index"]
    path = f"{PATH}?%69ndex={index}&wait=300ms"
    for _ in range(2):
        asked = time.monotonic()
        assert ask(connection, path)[1]["X-Consul-Index"] == index
        assert time.monotonic() - asked > 0.25  # A slow machine only adds to it.
    register(agent, 2)
    assert json.loads(ask(connection, path)[2])[0]["Service"]["Port"] == 2


def test_a_blocking_query_that_is_behind_follows_each_change(agent, connection):
    for port in (3, 4):
        register(agent, port)
        first, again = (ask(connection, f"{PATH}?index=1") for _ in range(2))
        assert first == again
        assert json.loads(first[2])[0]["Service"]["Port"] == port


def test_requests_that_are_split_or_sent_ahead_are_answered_in_order(agent):
    register(agent, 1)
    index = agent.consul.request("GET", PATH).headers["X-Consul-Index"]
    request = "GET {} HTTP/1.1\r\nHost: localhost\r\n\r\n".format
    with socket.create_connection(("127.0.0.1", agent.consul.port), timeout=60) as stream:
        stream.sendall(request(f"{PATH}?index={index}").encode())
        agent.consul.get("/v1/agent/self")
        later = (request(PATH) + request("/v1/nothing")).encode()
        stream.sendall(later[:20])
        register(agent, 2)
        stream.sendall(later[20:])
        (_, woken), (_, read), (missing, _) = raw_responses(stream, 3)
    assert (json.loads(woken)[0]["Service"]["Port"], read, missing) == (2, woken, 404)


def test_a_reader_that_lags_gets_everything(agent):
    register(agent, 1, Tags=["x" * 30_000])
    with socket.create_connection(("127.0.0.1", agent.consul.port), timeout=60) as stream:
        for _ in range(400):
            stream.sendall(f"GET {PATH} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            agent.consul.get("/v1/status/leader")
        ((status, body),) = set(raw_responses(stream, 400))
    assert (status, json.loads(body)[0]["Service"]["Tags"]) == (200, ["x" * 30_000])


def test_its_connections_count_against_the_limit(cluster):
    agent = cluster.add("agent", server={}, limits={"http_max_conns_per_client": 2}).start()
    connections = [http.client.HTTPConnection("127.0.0.1", agent.consul.port, timeout=60) for _ in range(3)]
    assert [ask(each)[0] for each in connections] == [200, 200, 429]
    assert ask(connections[0], "/v1/agent/self")[0] == 200
    for each in connections:
        each.close()
    eventually(lambda: agent.consul.request("GET", PATH).status == 200)
