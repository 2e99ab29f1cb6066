"""Nomad's event stream, on real agents."""

import pytest

from tests.harness.catalog import listed, local_file, settle
from tests.harness.consul_face import QUICK_HEARTBEAT
from tests.harness.events import read_events
from tests.harness.jobs import group, job, shell_task, web_job
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

FROM_NOW_ON = "index=9999999999"


def idle_job(name, **fields):
    return web_job(name, Count=0, Services=[]) | fields


def summary(events):
    return [(each["Type"], each["Key"]) for each in events]


def test_service_events_follow_what_is_listed(cluster):
    server = cluster.start_server()
    node = cluster.start_node(server)
    with read_events(node.api, "topic=Service:web") as reader:
        server.run(web_job("other"))
        server.run(web_job())
        (process,) = settle(cluster, server, 1)
        (instance,) = listed(server)
        (event,) = reader.until()
        assert (event["Type"], event["Payload"]) == ("ServiceRegistration", {"Service": instance})
        assert event["Index"] == server.api.request("GET", "/v1/service/web").index

        sick = local_file(node, process.allocation_id, "sick")
        sick.touch()
        assert summary(reader.until()) == [("ServiceDeregistration", instance["ID"])]
        assert listed(server) == []
        sick.unlink()
        assert summary(reader.until()) == [("ServiceRegistration", instance["ID"])]
        server.api.delete("/v1/job/web?purge=true")
        assert summary(reader.until()) == [("ServiceDeregistration", instance["ID"])]


def test_outside_services_that_share_an_id_have_their_own_events(cluster):
    server = cluster.start_server()
    with read_events(server.api, "topic=Service:db") as reader:
        for host, address in [("a", "127.0.0.8"), ("b", "127.0.0.9")]:
            entry = {"Node": host, "Address": address, "Service": {"Service": "db", "Port": 1}}
            server.consul.put("/v1/catalog/register", entry)
            reader.until(Type="ServiceRegistration")
        server.consul.put("/v1/catalog/deregister", {"Node": "a"})
        (event,) = reader.until()
        assert (event["Type"], event["Payload"]["Service"]["Address"]) == (
            "ServiceDeregistration",
            "127.0.0.8",
        )


def test_a_batch_job_is_followed_to_its_end(agent):
    with read_events(agent.api, "topic=*:once") as reader:
        agent.run(job(group(shell_task("t", "true")), name="once", Type="batch"))
        events = reader.until(lambda event: event["Payload"].get("Job", {}).get("Status") == "dead")
        assert {each["Topic"] for each in events} == {"Job", "Evaluation", "Allocation"}
        *_, last = (each["Payload"]["Allocation"] for each in events if each["Topic"] == "Allocation")
        assert last["ClientStatus"] == "complete"
        assert [each["Index"] for each in events] == sorted(each["Index"] for each in events)
        agent.api.put("/v1/system/gc")
        (event,) = reader.until()
        assert (event["Type"], event["Payload"]["Deleted"]) == ("JobDeregistered", True)


def test_a_node_comes_goes_down_and_is_collected(cluster):
    server = cluster.start_server(**QUICK_HEARTBEAT)
    with read_events(server.api, "topic=Node&namespace=other") as reader:
        node = cluster.start_node(server)
        assert reader.until(Type="NodeRegistration")[0]["Payload"]["Node"]["Name"] == "node"
        node.kill()
        assert reader.until(Type="NodeStreamEvent")[-1]["Payload"]["Node"]["Status"] == "down"
        server.api.put("/v1/system/gc")
        assert reader.until(Type="NodeDeregistration")[-1]["Payload"]["Node"]["Name"] == "node"


def test_topics_keys_and_namespaces_choose_the_events(cluster):
    server = cluster.start_server()
    server.api.put("/v1/namespace/other", {"Name": "other"})
    for name, namespace in [("a", "default"), ("b", "default"), ("a", "other"), ("c:d", "other")]:
        server.run(idle_job(name, Namespace=namespace))
    for namespace in ("default", "other"):
        server.run(idle_job("last", Namespace=namespace))
    for query, expected in {
        "topic=Job": ["default/a", "default/b"],
        "topic=Job:*&topic=Deployment&topic=ACLToken&namespace=other": ["other/a", "other/c:d"],
        "topic=Job:a&namespace=*": ["default/a", "other/a"],
        "topic=Job:b&topic=Job:c:d&namespace=*": ["default/b", "other/c:d"],
    }.items():
        with read_events(server.api, f"topic=Job:last&{query}") as reader:
            events = reader.until(Key="last")
        found = {f"{each['Namespace']}/{each['Key']}" for each in events if each["Key"] != "last"}
        assert sorted(found) == expected


def test_a_reader_resumes_from_the_buffer(cluster):
    server = cluster.start_server()
    with read_events(server.api, "topic=Job") as reader:
        server.run(idle_job("a"))
        reader.until(Key="a")
    server.api.delete("/v1/job/a?purge=true")
    server.run(idle_job("b"))
    with read_events(server.api, f"topic=Job&index={reader.index + 1}") as resumed:
        assert summary(resumed.until(Key="b"))[-2:] == [("JobDeregistered", "a"), ("JobRegistered", "b")]
        assert "Stream" not in {each["Topic"] for each in resumed.events}
    with read_events(server.api, f"topic=Job&{FROM_NOW_ON}") as fresh:
        server.run(idle_job("c"))
        assert ("JobRegistered", "b") not in summary(fresh.until(Key="c"))


def test_after_a_restart_a_reader_is_told_what_changed_and_that_it_missed_events(cluster, agent):
    topics = "topic=Service:kept&topic=Service:removed&topic=Service:added"
    with read_events(agent.api, topics) as reader:
        for name in ("kept", "removed"):
            agent.run(web_job(name))
            reader.until(Type="ServiceRegistration")
    agent.api.delete("/v1/job/removed")
    eventually(lambda: not listed(agent, "removed"))
    agent.run(web_job("added"))
    (added,) = eventually(lambda: listed(agent, "added"))
    agent.kill()
    agent.start()

    with read_events(agent.api, f"{topics}&index={reader.index + 1}") as resumed:
        events = resumed.until(Type="ServiceRegistration")
        assert summary(events) == [("EventsLost", ""), ("ServiceRegistration", added["ID"])]
    agent.run(idle_job("unrelated"))
    agent.kill()
    agent.start()
    with read_events(agent.api, f"{topics}&index={resumed.index + 1}") as current:
        agent.api.delete("/v1/job/added")
        assert summary(current.until()) == [("ServiceDeregistration", added["ID"])]


def test_an_index_from_before_a_restore_is_not_waited_for_in_silence(cluster):
    server = cluster.start_server()
    with read_events(server.api, "topic=Job&index=5000") as reader:
        (event,) = reader.until()
        assert (event["Topic"], event["Type"]) == ("Stream", "EventsLost")
        assert "index 5000 is ahead of this server" in event["Payload"]["Reason"]
        server.run(idle_job("a"))
        assert summary(reader.until()) == [("JobRegistered", "a")]


def test_a_slow_reader_is_dropped_and_holds_up_no_other(cluster):
    server = cluster.start_server()
    node = cluster.start_node(server)
    with (
        read_events(server.api, "topic=Job") as slow,
        read_events(node.api, "topic=Job") as slow_through_node,
        read_events(node.api, "topic=Job") as quick,
    ):
        filling = {f"filling{each}": "x" * 100_000 for each in range(9)}
        for number in range(50):
            server.run(idle_job("large", Meta={"number": str(number), **filling}))
            quick.until(Type="JobRegistered")
        for reader in (slow, slow_through_node):
            *_, last = iter(reader.next_line, None)
            assert "fell too far behind" in last["Error"]
            assert 0 < len(reader.events) < 50
    with read_events(server.api, f"topic=Job&index={slow.index + 1}") as resumed:
        lost, latest = resumed.until(Topic="Job")
        assert (lost["Type"], latest["Payload"]["Job"]["Meta"]["number"]) == ("EventsLost", "49")


def test_a_quiet_stream_sends_heartbeats(cluster):
    server = cluster.start_server()
    with read_events(server.api, "topic=Deployment") as reader:
        assert reader.next_line() == {}
        server.run(idle_job("a"))
        assert reader.next_line() == {}


def test_a_stream_through_a_node_ends_when_the_server_is_lost(cluster):
    server = cluster.start_server()
    node = cluster.start_node(server)
    with read_events(node.api, "topic=Deployment") as reader:
        server.kill()
        assert all(line == {} for line in iter(reader.next_line, None))
    assert node.api.request("GET", "/v1/event/stream").status == 503


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("topic=job", 'Invalid topic "job". Did you mean "Job"?'),
        ("topic=Job:", "a key or * must follow the colon"),
        ("index=-1", "must be a whole number"),
    ],
)
def test_a_bad_request_is_refused(cluster, query, message):
    reply = cluster.start_server().api.request("GET", f"/v1/event/stream?{query}")
    assert reply.status == 400
    assert message in reply.text
