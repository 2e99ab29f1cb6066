"""Who passes for a server, and what a follower vouches for."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from muster.model.peer import Peer
from muster.rpc.messages import PeerHello, Preface, Refusal, Relay, Welcome
from muster.rpc.preface import MAX_STRANGER_FRAME_BYTES
from tests.harness.acl import ACLS, use_token
from tests.harness.certificates import client_context
from tests.harness.etcd import real_etcd
from tests.harness.handmade import Wire, hello_of, join_token, refusal
from tests.harness.muster import Cluster
from tests.harness.servers import find_leader, rpc_address
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

BOOTSTRAP_SECRET = "0b7f3e0a-5d0c-4a51-9a53-3c1f6f1f2d10"


@pytest.fixture(scope="module", params=["plain", "tls"])
def pair(request, tmp_path_factory):
    """Two servers that are nodes too, and the TLS of a client's certificate, if they have TLS."""
    folder = tmp_path_factory.mktemp("pair")
    with real_etcd(folder) as etcd, closing(Cluster(folder)) as cluster:
        tls = None
        if request.param == "tls":
            authority = cluster.use_tls().authority
            tls = client_context(authority.file, *authority.issue("rogue", (), ("client.global.nomad",)))
        servers = [cluster.add(name, server={"etcd": etcd.config()}, client={}, acl=ACLS) for name in "ab"]
        for server in servers:
            server.spawn()
        for server in servers:
            use_token(server.wait_until_it_answers(), BOOTSTRAP_SECRET)

        def bootstrap():
            servers[0].api.request("POST", "/v1/acl/bootstrap", {"BootstrapSecret": BOOTSTRAP_SECRET})
            return servers[0].api.get("/v1/acl/token/self")

        eventually(bootstrap, 90)
        yield servers, tls
        assert not any("Traceback" in each.log.read_text() for each in servers)


def answer(pair, to, *messages):
    """From the leader, or through the follower. It is asked again if that changes meanwhile."""
    servers, tls = pair

    def ask():
        leader = find_leader(servers)
        with Wire(next(each for each in servers if (each is leader) == (to == "leader")), tls) as wire:
            found = wire.send(*messages).receive()
        assert "not the leader" not in str(found)
        return found

    return eventually(ask, 90)


def test_each_servers_own_node_joins_with_no_token(pair):
    servers, _ = pair
    for server in servers:
        eventually(lambda api=server.api: {"a", "b"} <= {each["Name"] for each in api.get("/v1/nodes")}, 90)


def test_neither_a_stranger_nor_a_node_passes_for_a_server(pair):
    servers, tls = pair
    peer = Peer(name="b", datacenter="dc1", version="1", rpc_address=rpc_address(servers[1]), http_address="")
    invitation = eventually(lambda: join_token(servers[0].api))
    for secret in ("", "guess", invitation):
        hello = PeerHello(peer=peer, agent=None, secret=secret)
        for first in (hello, Preface(hello), Relay(name="b", secret=secret, certified="server")):
            assert "a server needs" in answer(pair, "leader", first).reason
    for server in servers:  # A follower does not pass it on.
        reason = refusal(server, Relay(name="b", secret="", certified="server"), tls=tls)
        assert "a server needs" in reason or "not the leader" in reason
    for to in ("leader", "follower"):
        boaster = hello_of("c", join_secret=invitation, is_server=True)
        assert "has not proved it" in answer(pair, to, boaster).reason


def test_a_follower_passes_on_just_what_a_node_has_proved(pair):
    servers, tls = pair
    assert isinstance(answer(pair, "follower", hello_of("unasked")), Welcome if tls else Refusal)
    invited = hello_of("invited", join_secret=eventually(lambda: join_token(servers[0].api)))
    assert isinstance(answer(pair, "follower", invited), Welcome)


def test_a_large_hello_gets_through_a_follower_after_its_preface(pair):
    servers, tls = pair
    small = hello_of("large", join_secret=eventually(lambda: join_token(servers[0].api)))
    large = replace(small, profile=replace(small.profile, meta={"a": "x" * MAX_STRANGER_FRAME_BYTES}))

    def joins():
        leader = find_leader(servers)
        with Wire(next(each for each in servers if each is not leader), tls) as wire:
            wire.send(Preface(small)).receive()
            return wire.join(large)

    eventually(joins, 90)
