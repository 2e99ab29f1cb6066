"""Reads and writes Muster's Consul port, and judges it by the processes that the operating system reports."""

import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import quote

from tests.harness import jobs
from tests.harness.catalog import serving
from tests.harness.waiting import eventually

# A node is down after 5 s. Much sooner, and one that is merely starved would be too.
QUICK_HEARTBEAT = {"min_heartbeat_ttl": "1s", "heartbeat_grace": "4s"}
PATIENT_HEARTBEAT = {"min_heartbeat_ttl": "10m"}
PASSING_TTL = {"TTL": "1h", "Status": "passing"}


def consul_job(name="web", count=1, **service_fields):
    service = jobs.service(name, Provider="consul", **service_fields)
    return jobs.web_job(name, Count=count, Services=[service])


def health(agent, name="web", query=""):
    return agent.consul.get(f"/v1/health/service/{name}{query}")


def ids(agent, name, query=""):
    return sorted(row["Service"]["ID"] for row in health(agent, name, query))


def homes(agent, name, query=""):
    return sorted(row["Node"]["Node"] for row in health(agent, name, query))


def node_names(agent):
    return [each["Node"] for each in agent.consul.get("/v1/catalog/nodes")]


def checks(agent, state="any"):
    return {each["CheckID"]: each for each in agent.consul.get(f"/v1/health/state/{state}")}


def statuses(agent, name):
    return {each["CheckID"]: each["Status"] for each in agent.consul.get(f"/v1/health/checks/{name}")}


def register(agent, name, **fields):
    agent.consul.put("/v1/agent/service/register", {"Name": name, **fields})


def deregister(agent, service_id):
    return agent.consul.request("PUT", f"/v1/agent/service/deregister/{quote(service_id, safe='')}")


def settle_in_consul(cluster, agent, count, name="web"):
    """Wait until `count` processes serve, and the catalog has these, passing, and no others."""
    processes = []

    def agree():
        processes[:] = sorted(serving(cluster, name), key=lambda process: process.allocation_id)
        running = sorted(port for process in processes for port in process.ports)
        assert len(running) == count
        for query in ("", "?passing"):
            assert sorted(row["Service"]["Port"] for row in health(agent, name, query)) == running
        return True

    eventually(agree)
    return processes


class Cable:
    """Carries a node's connection to its server, until it is cut."""

    def __init__(self, server):
        self._target = ("127.0.0.1", server.config["ports"]["rpc"])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets, self._is_cut, self._lock = [], False, threading.Lock()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    @contextmanager
    def cut(self):
        with self._lock:
            self._is_cut = True
            _hang_up(*self._sockets)
        try:
            yield
        finally:
            self._is_cut = False

    def close(self):
        _hang_up(self._listener, *self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                with self._lock:
                    self._join(near)

    def _join(self, near):
        far = socket.socket()
        if self._is_cut or far.connect_ex(self._target):
            _hang_up(near, far)
            return
        self._sockets += [near, far]
        for ends in ((near, far), (far, near)):
            threading.Thread(target=_carry, args=ends, daemon=True).start()


def _carry(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    _hang_up(source, sink)


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
