"""Consul's face under strain: odd checks, a server that restarts, large trees and many readers."""

import base64
import http.client
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import uvloop

from muster.model.service import Check
from muster.node.probes import NetworkProber
from tests.harness.consul_face import PATIENT_HEARTBEAT, checks, register
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy


def test_a_name_that_tls_cannot_take_is_refused_and_cannot_end_a_prober(agent):
    check = {"HTTP": "https://127.0.0.1:1", "TLSServerName": "a\0", "Interval": "1s"}
    reply = agent.consul.request("PUT", "/v1/agent/service/register", {"Name": "b", "Check": check})
    assert (reply.status, "TLSServerName" in reply.text) == (400, True)

    async def probe():
        prober = NetworkProber()
        check = Check(type="http", protocol="https", tls_server_name="a\0", timeout=60 * 10**9)
        try:
            return await prober.probe("", check, "127.0.0.1", agent.api.port)
        finally:
            await prober.close()

    assert uvloop.run(probe()).status == "critical"


def test_a_redirect_to_a_dead_port_of_the_same_host_fails_the_check(agent):
    class Redirect(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(301)
            self.send_header("Location", f"http://127.0.0.1:{dead.getsockname()[1]}/")
            self.end_headers()

    with socket.socket() as dead, HTTPServer(("127.0.0.1", 0), Redirect) as front:
        dead.bind(("127.0.0.1", 0))
        threading.Thread(target=front.serve_forever).start()
        try:
            check = {"HTTP": f"http://127.0.0.1:{front.server_port}/", "Interval": 1e9, "Status": "passing"}
            register(agent, "web", Check=check)
            eventually(lambda: "refused" in str(agent.consul.get("/v1/health/state/critical")))
        finally:
            front.shutdown()


def test_a_blocking_read_through_a_node_outlasts_a_restart_of_the_server(cluster):
    server = cluster.start_server(**PATIENT_HEARTBEAT)
    node = cluster.start_node(server)
    node.consul.request("PUT", "/v1/kv/lock", b"1")
    index = node.consul.request("GET", "/v1/kv/lock").headers["X-Consul-Index"]

    def read():
        """As Consul's own client does with -monitor-retry."""
        while (reply := node.consul.request("GET", f"/v1/kv/lock?consistent&index={index}")).status == 500:
            pass
        return reply

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(read)
        server.kill()
        server.start().consul.request("PUT", "/v1/kv/lock", b"2")
        assert waiting.result().json[0]["Value"] == "Mg=="


def test_what_a_node_says_without_a_server(cluster):
    server = cluster.start_server()
    node = cluster.start_node(server)
    register(server, "db")
    listed = node.api.get("/v1/service/db")
    assert node.consul.request("GET", f"/v1/health/service/{'a' * 513}").status == 400
    server.kill()
    eventually(lambda: node.api.request("GET", "/v1/service/db").status == 503)
    reply = node.api.request("GET", "/v1/service/db?stale")
    assert (reply.json, reply.headers["X-Nomad-KnownLeader"], len(listed)) == (listed, "false", 1)
    assert node.consul.request("GET", "/v1/agent/health/service/name/web").status == 500


@pytest.mark.parametrize("through_a_node", [False, True])
def test_a_large_tree_comes_whole(cluster, through_a_node):
    server = cluster.start_server()
    values = {f"big/{number:02}": bytes([number]) * 400_000 for number in range(12)}
    for key, value in values.items():
        server.consul.request("PUT", f"/v1/kv/{key}", value)
    reply = (cluster.start_node(server) if through_a_node else server).consul.request(
        "GET", "/v1/kv/big?recurse"
    )
    assert reply.headers["Transfer-Encoding"] == "chunked"
    assert {each["Key"]: base64.b64decode(each["Value"]) for each in reply.json} == values


def test_a_reader_of_hundreds_of_services_locks_nobody_out(agent):
    with ExitStack() as stack:
        for number in range(300):
            connection = stack.enter_context(
                closing(http.client.HTTPConnection("127.0.0.1", agent.consul.port))
            )
            connection.request("GET", f"/v1/health/service/s{number}?index=1000000")
        assert checks(agent)
