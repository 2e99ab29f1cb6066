"""Host networks and IPv6, from a real task's socket to every answer about it."""

import sys
from functools import partial

import pytest

from tests.harness.api import Api
from tests.harness.dns import dig
from tests.harness.jobs import SECOND, group, http_check, job, service, task
from tests.harness.network import private_network
from tests.harness.waiting import eventually

OWN, BACK, OLD = "fd00:1::1", "fd00:2::1", "10.9.0.1"

# It listens on each port's own address and on no other.
SERVER = """
import os, select, socket
def listen(label):
    host, port = os.environ["NOMAD_IP_" + label], int(os.environ["NOMAD_PORT_" + label])
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
listeners = [listen(label) for label in ("own", "back", "old")]
while True:
    for listener in select.select(listeners, [], [])[0]:
        with listener.accept()[0] as connection:
            try:
                connection.recv(65536)
                connection.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n")
            except OSError:
                pass
"""
TEMPLATE = """{{ env "NOMAD_ADDR_back" }}
{{ range nomadService "native" }}{{ .Address }} {{ .Port }}{{ end }}
{{ range service "back" }}{{ .Address }} {{ .Port }}{{ end }}"""


@pytest.fixture
def network():
    """Its only default route is IPv6's, and leads to nothing."""
    with private_network() as namespace:
        commands = f"""
            link add near type veth peer name far
            link set near up
            link set far up
            address add {OWN}/64 dev near nodad
            address add {BACK}/64 dev far nodad
            address add {OLD}/16 dev far label far:1
            route add ::/0 dev near
        """
        namespace.run("ip", "-batch", "-", script=commands)
        yield


def _job():
    networks = {"own": "default", "back": "back", "old": "old"}
    ports = [{"Label": label, "HostNetwork": name} for label, name in networks.items()]
    # A check may name a port on another network than its service's.
    elsewhere = {"Name": "tcp", "Type": "tcp", "PortLabel": "old", "Interval": SECOND, "Timeout": 10 * SECOND}
    native = [service("native", PortLabel="back", Checks=[http_check(), elsewhere])]
    consuls = [service(label, Provider="consul", PortLabel=label) for label in networks]
    template = {"EmbeddedTmpl": TEMPLATE, "DestPath": "local/peers", "ChangeMode": "noop", "Splay": 0}
    main = task("main", sys.executable, "-ISc", SERVER, Templates=[template])
    # A group's services share one provider.
    app = partial(group, main, Networks=[{"DynamicPorts": ports}])
    return job(app(name="native", Services=native), app(name="consul", Services=consuls))


def test_a_task_is_found_at_the_address_of_each_of_its_ports(network, cluster):
    server = cluster.add(
        "server", server={}, addresses={"rpc": OWN, "dns": "::1"}, acl={"enabled": False}
    ).start()
    client = {
        "servers": [f"[{OWN}]:{server.config['ports']['rpc']}"],
        "network_interface": "",
        "host_network": {"back": {"cidr": "fd00:2::/64"}, "old": {"interface": "far"}},
    }
    node = cluster.add("node", client=client, bind_addr="::", acl={"enabled": False}).start()
    server.run(_job())

    (native,) = eventually(lambda: server.api.get("/v1/service/native"))
    eventually(lambda: len(cluster.tasks()) == 2)
    allocations = server.api.get("/v1/allocations?resources=true")
    ports = {
        allocation["TaskGroup"]: {
            each["Label"]: (each["HostIP"], each["Value"])
            for each in allocation["AllocatedResources"]["Shared"]["Ports"]
        }
        for allocation in allocations
    }
    given = ports["consul"]
    assert {label: host for label, (host, _) in given.items()} == {"own": OWN, "back": BACK, "old": OLD}
    assert (native["Address"], native["Port"]) == (BACK, ports["native"]["back"][1])

    over_ipv6 = Api(node.api.port, OWN)
    assert eventually(lambda: over_ipv6.get("/v1/service/native")) == [native]
    assert over_ipv6.get("/v1/nodes")[0]["Address"] == OWN

    for label, (host, port) in given.items():
        path = f"/v1/health/service/{label}?passing"
        (entry,) = eventually(lambda path=path: server.consul.get(path))
        assert (entry["Service"]["Address"], entry["Service"]["Port"]) == (host, port)
        assert Api(port, host).request("GET", "/").status == 200
        kind, other = ("AAAA", "A") if ":" in host else ("A", "AAAA")
        for agent in (server, node):
            dns, name = agent.config["ports"]["dns"], f"{label}.service.consul"
            assert eventually(lambda dns=dns, asked=f"{name} {kind}": dig(dns, asked, "::1").data) == [host]
            assert dig(dns, f"{name} {other}", "::1").data == []
            located = dig(dns, f"{name} SRV", "::1")
            *_, located_port, target = located.data[0].split()
            assert int(located_port) == port
            assert f"{target} 0 {kind} {host}" in located.additional

    peers = node.data / "alloc" / native["AllocID"] / "main/local/peers"
    expected = [f"[{BACK}]:{native['Port']}", f"{BACK} {native['Port']}", f"{BACK} {given['back'][1]}"]
    eventually(lambda: peers.read_text().splitlines() == expected)
