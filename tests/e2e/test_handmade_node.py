"""A node that says whatever it likes gets only its own tasks' secrets, and changes only its own records."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from muster.model.access import Bearer, OwnAgent, Workload
from muster.model.entry import Offer
from muster.model.handover import Handover
from muster.model.identity_query import IdentityQuery, SignedIdentity
from muster.model.outside import AgentNews, OutsideService
from muster.model.query import EntriesQuery, KeyQuery, KeysQuery, MembersQuery, ServiceQuery
from muster.model.report import Report, TaskEvent, TaskReport
from muster.model.secret_query import Withheld
from muster.model.variable_query import VariableQuery
from muster.rpc.messages import (
    Acknowledgement,
    Answers,
    Assignments,
    Call,
    CallEnd,
    CallReply,
    Heartbeat,
    MetaReport,
    Preface,
    Reports,
    Watch,
)
from muster.rpc.preface import MAX_STRANGER_FRAME_BYTES
from muster.rpc.requests import ForwardHttp, ListFiles
from muster.server.node_limits import MAX_FOLLOWED, MAX_PROFILE_BYTES, MAX_REPORT_BYTES
from tests.harness.acl import start_closed, start_closed_node
from tests.harness.handmade import Wire, hello_of, join_token, refusal
from tests.harness.jobs import group, job, shell_task
from tests.harness.muster import Cluster
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

OWN = Workload(namespace="default", job_id="own", group="app", task="main")
BANK = Workload(namespace="vault", job_id="bank", group="app", task="main")


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    """It runs the job "bank", which has a variable, a key and services. No heartbeat ever runs out."""
    with closing(Cluster(tmp_path_factory.mktemp("closed"))) as cluster:
        agent = start_closed(cluster, server={"min_heartbeat_ttl": "1h"})
        agent.cluster = cluster
        api = agent.api
        api.put("/v1/namespace/vault", {"Name": "vault"})
        ledger = {"Name": "ledger", "Provider": "nomad", "PortLabel": "http", "Tags": ["classified"]}
        task = shell_task("main", "exec sleep 900")
        teller = group(task, name="teller", Services=[ledger | {"Name": "teller", "Provider": "consul"}])
        agent.run(job(group(task, Services=[ledger]), teller, name="bank", Namespace="vault"))
        eventually(lambda: agent.consul.get("/v1/health/service/teller?passing"))
        variables = {"bank?namespace=vault": "classified", "own/other": "classified", "own": "its own"}
        for path, value in variables.items():
            eventually(lambda p=path, v=value: api.put(f"/v1/var/nomad/jobs/{p}", {"Items": {"a": v}}))
        agent.consul.put("/v1/kv/bank/key", b"classified")
        (agent.bank,) = eventually(lambda: api.get("/v1/service/ledger?namespace=vault"))
        yield agent
        assert "Traceback" not in agent.log.read_text()


def invited(agent, name, **fields):
    """In a pool of its own, so that it gets no other test's work."""
    return hello_of(name, pool=name, join_secret=join_token(agent.api, NodePool="all"), **fields)


@pytest.fixture(scope="module")
def member(agent):
    """Its hello, and its one assignment, with the job."""
    hello = invited(agent, "member")
    with Wire(agent) as wire:
        wire.join(hello)
        task = shell_task("main", "true")
        agent.run(job(group(task), group(task, name="other", Count=0), name="own", NodePool="member"))
        news = wire.receive(Assignments)
    return replace(hello, join_secret=""), news


@pytest.fixture
def wire(agent, member):
    with Wire(agent) as wire:
        wire.welcome = wire.join(member[0])
        yield wire


def report(allocation_id, status="failed", **task):
    tasks = {"main": TaskReport(**task)}
    return Report(
        allocation_id=allocation_id, incarnation=9, sequence=9, job_index=0, status=status, tasks=tasks
    )


def others_records(agent):
    """Those of the agent's own node."""
    allocation = agent.api.get(f"/v1/allocation/{agent.bank['AllocID']}?namespace=vault")
    node = agent.api.get(f"/v1/node/{agent.bank['NodeID']}")
    host = agent.consul.get("/v1/catalog/node/agent")
    return allocation["ClientStatus"], allocation["DesiredStatus"], node, host


def test_it_is_told_only_of_its_own_allocations(wire):
    told = wire.welcome.assignments
    assert [each.job_id for each in told.unfinished] == [each.id for each in told.jobs] == ["own"]


def test_it_reads_what_its_tasks_may_and_nothing_else(agent, wire, member):
    own_id, bank_id = member[1].unfinished[0].id, agent.bank["AllocID"]
    assert "its own" in str(wire.ask(OWN, VariableQuery("default", "nomad/jobs/own"))[0].items)
    (identity,) = wire.ask(OWN, IdentityQuery(own_id, "default"))
    assert isinstance(identity, SignedIdentity)
    public = [EntriesQuery("teller"), ServiceQuery("teller", "", ("any",)), KeyQuery("bank/key", False)]
    public.append(KeysQuery("", True))
    variables = [VariableQuery("vault", "nomad/jobs/bank"), VariableQuery("default", "nomad/jobs/own/other")]
    for query in public:  # So that the rest could fail.
        assert "classified" in str(wire.ask(Bearer(agent.token), query))
    readers = [OWN, replace(OWN, group="other"), replace(OWN, namespace="vault"), BANK, OwnAgent()]
    readers += [Bearer(each) for each in ("", identity.token, member[0].secret, join_token(agent.api))]
    for reader in readers:
        for query in (*public, *variables, MembersQuery("ledger"), IdentityQuery(bank_id, "default")):
            found = wire.ask(reader, query)
            if isinstance(query, IdentityQuery | VariableQuery):
                assert all(isinstance(each, Withheld) for each in found), (reader, query)
            assert "classified" not in str(found), (reader, query)


def test_its_calls_get_no_more_than_their_token(agent, wire):
    def status(request):
        answer = wire.send(Call(1, request)).receive(CallReply, CallEnd)
        if isinstance(answer, CallReply):
            wire.receive(CallEnd)
        return answer.reply.status if isinstance(answer, CallReply) else answer.status

    read = ForwardHttp(method="GET", target="/v1/var/nomad/jobs/bank?namespace=vault", headers={}, body=b"")
    assert status(replace(read, token=agent.token)) == 200
    assert status(read) == 403
    assert status(ListFiles(allocation_id=agent.bank["AllocID"], path="/")) == 400


def test_its_large_body_is_refused_unread_without_a_management_token(wire):
    restore = ForwardHttp(
        method="PUT", target="/v1/operator/snapshot", headers={}, body=b"", streamed_bytes=100 << 20
    )
    end = wire.send(Call(1, restore, has_inputs=True)).receive(CallEnd)
    assert (end.status, "needs a management token" in end.error) == (403, True)


def test_it_changes_no_other_nodes_records(agent, wire, member):
    before, hello = others_records(agent), member[0]
    wire.send(Reports([report(agent.bank["AllocID"])])).receive(Acknowledgement)
    usurper = replace(hello.agent.profile, name="agent", is_server=True, is_node=False)
    service = OutsideService(host="agent", serial=7, offer=Offer(id="planted", name="planted"))
    wire.send(replace(hello.agent, profile=usurper, sequence=5, services=[service]))
    while wire.receive(AgentNews).sequence != 5:
        pass
    assert [each["Node"] for each in agent.consul.get("/v1/catalog/service/planted")] == ["member"]
    wire.send(replace(hello.agent, profile=replace(usurper, id=agent.bank["NodeID"]), sequence=6))
    assert wire.receive(Heartbeat) is None
    assert others_records(agent) == before


def test_a_handover_that_nobody_asked_for_is_not_taken(agent, member):
    hello, news = member
    forged = replace(news.jobs[0], id="bank", namespace="vault")
    assignment = replace(news.unfinished[0], id="made-up", job_id="bank", namespace="vault")
    with Wire(agent) as wire:
        welcome = wire.join(replace(hello, handover=Handover(assignments=[assignment], jobs=[forged])))
    assert [each.job_id for each in welcome.assignments.unfinished] == ["own"]


def test_a_new_node_takes_no_others_id_or_place(agent):
    assert "of another agent" in refusal(agent, invited(agent, "thief", id=agent.bank["NodeID"]))
    first = invited(agent, "twin", home="h")
    with Wire(agent) as wire:
        wire.join(first)

    def status_after(hello):
        with Wire(agent) as wire:
            wire.join(hello)
        return agent.api.get(f"/v1/node/{first.profile.id}")["Status"]

    eventually(lambda: agent.api.request("GET", f"/v1/client/stats?node_id={first.profile.id}").status == 503)
    assert status_after(invited(agent, "twin", home="h")) == "ready"
    named = join_token(agent.api, NodeName="twin", NodePool="twin")
    assert status_after(hello_of("twin", pool="twin", home="h", join_secret=named)) == "down"


def test_a_stranger_learns_nothing_and_may_send_little(agent, wire):
    stranger = replace(hello_of("stranger", id=agent.bank["NodeID"], region="other"), cluster_id="other")
    for first in (stranger, Preface(stranger), replace(stranger, join_secret=agent.token)):
        reason = refusal(agent, first)
        assert "not a member" in reason
        assert not any(each in reason for each in (wire.welcome.cluster_id, "global", agent.token))
    with Wire(agent) as other:
        assert other.send(invited(agent, "big", meta={"a": "x" * MAX_STRANGER_FRAME_BYTES})).receive() is None
    assert agent.token not in agent.log.read_text()
    assert "printable" in refusal(agent, hello_of("a\nb"))


def test_a_real_node_with_a_large_hello_joins(agent):
    meta = {f"key{number}": "x" * 1000 for number in range(MAX_STRANGER_FRAME_BYTES // 1000 + 1)}
    start_closed_node(agent.cluster, agent, "roomy", meta=meta).stop()
    assert "roomy" in [each["Name"] for each in agent.api.get("/v1/nodes")]


@pytest.mark.parametrize(
    "excess",
    [
        lambda _: [MetaReport(1, {"a": "x" * MAX_PROFILE_BYTES})],
        lambda _: [Reports([report("a", events=(TaskEvent(type="x" * MAX_REPORT_BYTES, time=1),))])],
        lambda hello: [replace(hello.agent, services=[OutsideService(offer=Offer(id="a", name="a"))])],
    ],
)
def test_a_node_that_sends_too_much_loses_its_connection(wire, member, excess):
    assert wire.send(*excess(member[0]), Heartbeat()).receive(Heartbeat) is None


def test_of_too_many_queries_the_tasks_are_answered(wire):
    own = (OWN, MembersQuery("web"))
    wire.send(Watch([*((Bearer("guess"), MembersQuery(str(each))) for each in range(MAX_FOLLOWED)), own]))
    answers = dict(wire.receive(Answers).answers)
    assert (len(answers), answers[own]) == (MAX_FOLLOWED, ())


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"TTL": "25h"}, "token_max_expiration_ttl"),
        ({"TTL": "soon"}, "not a duration"),
        ({"TTL": -1}, "not negative"),
        ({"TTL": True}, "must be a duration"),
        ({"NodePool": "a b"}, "letters, digits"),
        ({"NodeName": "a\n"}, "printable"),
    ],
)
def test_a_bad_join_token_is_refused_with_its_cause(agent, body, cause):
    reply = agent.api.request("POST", "/v1/acl/identity/client-introduction-token", body)
    assert (reply.status, cause in reply.text) == (400, True)
