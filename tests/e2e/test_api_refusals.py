"""What a real agent refuses, and that it says why."""

import http.client
import json
import socket
from contextlib import ExitStack, closing

import msgspec
import pytest

from muster.api.nomad.routes import ROUTES
from muster.wire import bodies
from tests.harness.jobs import web_job
from tests.harness.waiting import eventually

WRITE_PARAMETERS = ["namespace", "region", "purge", "no_shutdown_delay", "cas"]
READ_PARAMETERS = """
    index wait per_page next_token reverse prefix namespace region pretty all choose meta diffs diff_version
    version related resources task_states os job status path offset limit origin task type plain
""".split()  # noqa: SIM905
ODD_TEXTS = ["-1", "9" * 30, "1e3", "%00", "%ff", "%", "%0d%0aX:y", "%C2%B2", "1.1", "|", "*"]
ODD_VALUES = [
    None,
    True,
    -1,
    2**63 - 1,
    2**64,
    1.5,
    "",
    "\0\r\n\u202e",
    "x" * 5000,
    [None],
    {"Group": {"a": []}},
]
ODD_BODIES = [
    b"",
    b"null",
    b"[]",
    b"7",
    b"{",
    b"\xff\xfe",
    b'{"Name":"\\ud800"}',
    b"[" * 60000,
    b'{"Count":1e999}',
]


@pytest.fixture
def server(cluster):
    return cluster.start_server()


def exchange(api, request):
    with socket.create_connection((api.host, api.port), timeout=30) as connection:
        connection.sendall(request)
        response = http.client.HTTPResponse(connection)
        response.begin()
        return response.status


def test_other_sites_pages_get_403(server):
    api, port = server.api, server.api.port
    foreign = [
        *({"Origin": origin} for origin in ("http://example.test", "null", "", "http://127.0.0.1:1")),
        *(
            {"Host": host}
            for host in ("example.test", f"localhost.example.test:{port}", "127.0.0.1.example.test")
        ),
        {"Host": f"example.test:{port}", "Origin": f"http://example.test:{port}"},
    ]
    for headers in foreign:
        assert api.request("GET", "/v1/jobs", headers=headers).status == 403, headers
    for headers in (*foreign, {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}):
        assert api.request("POST", "/v1/jobs", {"Job": web_job()}, headers).status == 403, headers
    assert api.get("/v1/jobs") == []

    own = [
        {"Origin": api.url, "Sec-Fetch-Site": "same-origin"},
        {"Host": f"LOCALHOST:{port}"},
        {"Host": "[::1]:80"},
    ]
    for headers in own:
        assert api.request("POST", "/v1/jobs", {"Job": web_job()}, headers).status == 200, headers


def test_connections_over_the_limit_get_429(cluster):
    api = cluster.add("server", server={}, limits={"http_max_conns_per_client": 3}).start().api

    def admitted(stack):
        connection = stack.enter_context(closing(http.client.HTTPConnection(api.host, api.port, timeout=30)))
        connection.request("GET", "/v1/regions")
        return connection.getresponse().read() == b'["global"]'

    with ExitStack() as stack:
        for _ in range(3):
            eventually(lambda: admitted(stack))
        reply = api.request("GET", "/v1/regions")
        assert (reply.status, "http_max_conns_per_client" in reply.text) == (429, True)
    eventually(lambda: api.request("GET", "/v1/regions").status == 200)


def test_sizes_are_limited(server):
    api, start = server.api, b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\n"
    over = (8 << 20) + 1
    assert api.request("POST", "/v1/jobs", bytes(over)).status == 413
    assert exchange(api, start + b"Content-Length: %d\r\nExpect: 100-continue\r\n\r\n" % over) == 413
    assert (
        exchange(
            api, start + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (over, bytes(over))
        )
        == 413
    )
    assert api.request("POST", "/v1/search", {"Context": "all", "Prefix": "x" * 70_000}).status == 413
    assert api.request("POST", "/v1/jobs", b"x", {"Content-Encoding": "gzip"}).status == 415
    assert api.request("GET", "/v1/jobs?" + "a=b&" * 65).status == 400
    assert api.request("GET", "/v1/job/" + "x" * 17_000).status == 400


def test_a_client_that_waits_for_the_go_ahead_gets_it(server):
    with socket.create_connection((server.api.host, server.api.port), timeout=30) as connection:
        connection.sendall(
            b"PUT /v1/system/gc HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Length: 2\r\nExpect: 100-continue\r\n\r\n"
        )
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"{}")
        assert connection.recv(100).startswith(b"HTTP/1.1 200 ")


def test_what_is_not_http_gets_400(server):
    for request in (
        b"\x16\x03\x01\x02\x00\r\n\r\n",
        b"GET /v1/job/\xff HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: -1\r\n\r\n",
        b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ):
        assert exchange(server.api, request) == 400, request


def test_what_muster_cannot_honour_is_refused_by_name(server):
    server.run(web_job())
    scheduler = "operator/scheduler/configuration"
    for method, path, body, name in [
        ("GET", "job/web/versions?diff_tag=a", None, "diff_tag"),
        ("DELETE", "job/web/versions/good/tag", None, "version tags"),
        ("PUT", "job/web/versions/good/tag", {"Version": 0}, "version tags"),
        ("DELETE", "evaluations", {"Filter": ""}, "deleting evaluations"),
        ("GET", "jobs?region=mars", None, "mars"),
        ("DELETE", "job/web?eval_priority=101", None, "Eval priority"),
        ("PUT", "jobs", {"Job": web_job(Count=2), "EvalPriority": -1}, "Eval priority"),
        ("PUT", "deployment/unblock/any", None, "multi-region"),
        ("PUT", "namespace", {"Name": "a", "Quota": "q"}, "Quota"),
        (
            "PUT",
            "namespace",
            {"Name": "a", "Capabilities": {"DisabledTaskDrivers": ["raw_exec"]}},
            "Capabilities",
        ),
        ("PUT", scheduler, {"SchedulerAlgorithm": "random"}, "SchedulerAlgorithm"),
        ("PUT", "jobs/parse", {"JobHCL": f'job "a" {{ name = file("{server.log}") }}'}, "file"),
    ]:
        reply = server.api.request(method, f"/v1/{path}", body)
        assert (reply.status, name in reply.text) == (400, True), reply.text
    assert server.api.get("/v1/job/web")["Version"] == 0


@pytest.mark.lengthy
@pytest.mark.timeout(900)
def test_no_malformed_request_to_any_route_is_the_agents_fault(agent):
    evaluation_id = agent.run(web_job())["EvalID"]
    (instance,) = eventually(lambda: agent.api.get("/v1/service/web"))
    subjects = {"evaluation": evaluation_id, "node": instance["NodeID"], "namespace": "default"}
    subjects |= dict.fromkeys(("allocation", "client"), instance["AllocID"])
    kinds = [
        kind for kind in vars(bodies).values() if isinstance(kind, type) and issubclass(kind, msgspec.Struct)
    ]
    fields = sorted({field.encode_name for kind in kinds for field in msgspec.structs.fields(kind)})
    # What each body needs before its other fields are looked at. The signal harms no task.
    usual = {
        "Job": web_job(),
        "Target": {"Group": "app"},
        "Context": "all",
        "Signal": "SIGCONT",
        "TaskName": "none",
    }
    connection = http.client.HTTPConnection(agent.api.host, agent.api.port, timeout=30)
    statuses = set()

    def send(method, target, body=None):
        connection.request(method, target, body)
        response = connection.getresponse()
        is_endless = response.status == 200 and target.startswith("/v1/event/stream")
        text = response.readline() if is_endless else response.read()
        if is_endless:
            connection.close()
        assert response.status < 500, (method, target, body, text)
        assert response.status in (200, 204) or text, (method, target, body)
        statuses.add(response.status)
        return text

    for route in sorted(ROUTES, key=lambda route: ("GET", "PUT", "DELETE").index(route.method)):
        path = route.path.format(subjects.get(route.path.split("/")[2], "web"))
        send("PATCH", path)
        for text in ("", *ODD_TEXTS):
            send(route.method, route.path.format(text))
        # The first of two values counts, so these only fill in. They also keep every request short.
        rest = "wait=1ms&follow=false&path=alloc/logs/web.stdout.0&task=web&type=stdout"
        body = json.dumps(usual) if route.method == "PUT" else None
        for name in READ_PARAMETERS if route.method == "GET" else WRITE_PARAMETERS:
            # Statistics take a quarter of a second to measure, and read none of these.
            for text in () if path.endswith("/stats") else ODD_TEXTS:
                send(route.method, f"{path}?{name}={text}&{rest}", body)
        if route.method == "PUT" and b"not valid JSON" in send("POST", path, b"{"):
            for body in ODD_BODIES:
                send("POST", path, body)
            for name in fields:
                for value in ODD_VALUES:
                    send("POST", path, json.dumps(usual | {name: value}))
    connection.close()
    assert statuses >= {200, 400, 404, 405}
