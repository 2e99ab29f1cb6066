"""A cluster too large to run: real Nomad's and Consul's answers about one workload, multiplied."""

import asyncio
import json
import multiprocessing
import socket
import uuid
from collections import defaultdict
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

import uvloop

from tests.compat.doctor import consul_hosts as hosts
from tests.compat.doctor.ward_tools import nomad_entries, run, tcp_check, web_job
from tests.harness.patient import open_ward

NODES = 5_000
JOBS = 1_000  # Every other one uses Consul.
FAULTY_JOBS = 100  # Each has a zombie, and lacks an entry.
_NOT_FOUND = {"/v1/job/muster-doctor-probe": "job not found", "/v1/acl/token/self": "ACL support disabled"}


def take_samples(folder):
    folder.mkdir()
    with open_ward(folder) as ward:
        server = hosts.start_servers(ward)
        host = hosts.start_host(ward, server, 11)
        consul_entry = hosts.serve(ward, server, host, "in-consul")
        (stub,) = run(server, web_job("in-nomad", checks=[tcp_check()]))
        checks = ward.consul.api.get(f"/v1/health/node/{host.consul.name}")
        return {
            "stub": stub,
            "nomad": server.api.get(f"/v1/allocation/{stub['ID']}"),
            "consul": server.api.get(f"/v1/allocation/{hosts.alloc_id(consul_entry)}"),
            "job": server.api.get("/v1/jobs")[0],
            "node stub": server.api.get("/v1/nodes")[0],
            "node": server.api.get(f"/v1/node/{stub['NodeID']}"),
            "nomad entry": hosts.wait(lambda: nomad_entries(server, "in-nomad"))[0],
            "consul entry": consul_entry,
            "check": hosts.catalog_checks(ward, consul_entry)[0],
            "serf": next(each for each in checks if each["CheckID"] == "serfHealth"),
            "members": server.api.get("/v1/agent/members"),
            "self": ward.consul.api.get("/v1/agent/self"),
        }


class _Builder:
    def __init__(self, samples):
        self.samples = samples
        self.nomad, self.consul = defaultdict(list), defaultdict(list)  # Answers by path.
        self.nodes = [self._add_node(number) for number in range(NODES)]
        self.placed = 0

    def _add_node(self, number):
        name, node_id = f"node-{number}", str(uuid.uuid4())
        own = {"ID": node_id, "Name": name}
        attributes = self.samples["node"]["Attributes"] | {"unique.consul.name": name}
        self.nomad["/v1/nodes"].append(self.samples["node stub"] | own)
        self.nomad[f"/v1/node/{node_id}"] = self.samples["node"] | own | {"Attributes": attributes}
        self.consul[f"/v1/catalog/node/{name}"] = {"Node": {"Address": "127.0.0.1"}, "Services": {}}
        self._add_check(self.samples["serf"] | {"Node": name})
        return node_id, name

    def _add_check(self, check):
        self.consul["/v1/health/state/any"].append(check)
        self.consul[f"/v1/health/node/{check['Node']}"].append(check)

    def add_job(self, name, provider, count, is_faulty):
        self.nomad["/v1/jobs"].append(self.samples["job"] | {"ID": name})
        job = json.loads(json.dumps(self.samples[provider]["Job"]))
        job["TaskGroups"][0]["Services"][0]["Name"] = name
        self.nomad[f"/v1/job/{name}"], self.nomad[f"/v1/job/{name}/deployment"] = job, None
        for index in range(count + is_faulty):
            node_id, node = self.nodes[self.placed % NODES]
            self.placed += 1
            own = {"ID": str(uuid.uuid4()), "JobID": name, "NodeID": node_id}
            if index == count:
                own |= {"ClientStatus": "complete", "DesiredStatus": "stop"}
            self.nomad[f"/v1/job/{name}/allocations"].append(self.samples["stub"] | own)
            if index in (0, count):
                self.nomad[f"/v1/allocation/{own['ID']}"] = self.samples[provider] | own | {"Job": job}
                self.nomad[f"/v1/allocation/{own['ID']}/services"] = []
            if not (is_faulty and index == 0):
                self._add_entry(provider, name, own, node)

    def _add_entry(self, provider, name, allocation, node):
        entry_id = f"_nomad-task-{allocation['ID']}-group-app-{name}-http"
        if provider == "nomad":
            own = {"ID": entry_id, "ServiceName": name, "AllocID": allocation["ID"], "JobID": name}
            own["NodeID"] = allocation["NodeID"]
            self.nomad[f"/v1/service/{name}"].append(self.samples["nomad entry"] | own)
            return
        own = {"Node": node, "ServiceID": entry_id, "ServiceName": name}
        self.consul[f"/v1/catalog/service/{name}"].append(self.samples["consul entry"] | own)
        self.consul[f"/v1/catalog/node/{node}"]["Services"][entry_id] = {"ID": entry_id, "Service": name}
        self._add_check(self.samples["check"] | own | {"CheckID": f"_nomad-check-{uuid.uuid4().hex}"})


def _answers(samples, instances):
    builder = _Builder(samples)
    names = {"nomad": [], "consul": []}
    for number in range(JOBS):
        provider = ("nomad", "consul")[number % 2]
        names[provider].append(f"web-{number}")
        builder.add_job(f"web-{number}", provider, instances // JOBS, number < FAULTY_JOBS)
    services = [{"ServiceName": name, "Tags": []} for name in names["nomad"]]
    nomad = builder.nomad | {
        "/v1/regions": ["global"],
        "/v1/status/leader": "127.0.0.1:4647",
        "/v1/agent/members": samples["members"],
        "/v1/services": [{"Namespace": "default", "Services": services}],
    }
    consul = builder.consul | {
        "/v1/catalog/datacenters": ["dc1"],
        "/v1/status/leader": "127.0.0.1:8300",
        "/v1/agent/self": samples["self"],
        "/v1/agent/checks": {},
        "/v1/internal/acl/authorize": [{"Allow": True}],
        "/v1/catalog/services": {name: [] for name in names["consul"]},
    }
    return [
        {path: json.dumps(body, separators=(",", ":")).encode() for path, body in each.items()}
        for each in (nomad, consul)
    ]


class Traffic:
    def __init__(self):
        self.requests, self.sent_bytes = multiprocessing.Value("q"), multiprocessing.Value("q")


async def _serve(listeners, tables, traffic, ready):
    async def answer(table, reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(head.rpartition(b"Content-Length:")[2].split()[0]))
                url = urlsplit(head.split()[1].decode())
                status, body = 200, b"[]" if "muster-doctor-probe" in url.query else table.get(url.path)
                if url.path in _NOT_FOUND or body is None:
                    status, body = 404, _NOT_FOUND.get(url.path, url.path).encode()
                traffic.requests.value += 1
                traffic.sent_bytes.value += len(body)
                writer.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n" % (status, len(body)))
                writer.write(body)
                await writer.drain()

    for listener, table in zip(listeners, tables, strict=True):
        await asyncio.start_server(lambda *streams, table=table: answer(table, *streams), sock=listener)
    ready.set()
    await asyncio.Event().wait()


@contextmanager
def multiplied_cluster(samples, instances):
    """Gives the environment that points at it, and its counters."""
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    traffic, ready = Traffic(), multiprocessing.Event()
    server = multiprocessing.get_context("fork").Process(
        target=lambda: uvloop.run(_serve(listeners, _answers(samples, instances), traffic, ready))
    )
    server.start()
    try:
        assert ready.wait(120)
        urls = [f"http://127.0.0.1:{each.getsockname()[1]}" for each in listeners]
        yield dict(zip(("NOMAD_ADDR", "CONSUL_HTTP_ADDR"), urls, strict=True)), traffic
    finally:
        server.kill()
        server.join()
        for each in listeners:
            each.close()
