"""Takes the leader from Nomad or Consul, whose server goes on answering stale reads."""

from contextlib import contextmanager

from tests.compat.doctor.consul_hosts import wait


def second_consul_server(ward, address):
    _promote_at_once(ward.consul)
    second = ward.start_consul(address, server=True, performance={"raft_multiplier": 1})
    wait(lambda: _voters(ward.consul) == 2)
    return second


def second_nomad_server(ward, server, address):
    _promote_at_once(server)
    settings = {"enabled": True, "server_join": {"retry_join": [server.address]}}
    second = ward._nomad(
        address, None, {"server": server.config["server"] | {"bootstrap_expect": 0} | settings}
    )
    second.start()
    wait(lambda: _voters(server) == 2)
    return second


@contextmanager
def no_leader(first, second):
    """Of two voters, one is no quorum."""
    with second.frozen():
        wait(lambda: not _has_leader(first))
        yield
    wait(lambda: _has_leader(first))


def _promote_at_once(server):
    path = "/v1/operator/autopilot/configuration"
    server.api.put(path, server.api.get(path) | {"ServerStabilizationTime": "1ms"})


def _voters(server):
    return sum(each["Voter"] for each in server.api.get("/v1/operator/raft/configuration")["Servers"])


def _has_leader(server):
    reply = server.api.request("GET", "/v1/status/leader?stale")
    return reply.status == 200 and bool(reply.json)
