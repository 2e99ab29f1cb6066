"""What users of Nomad and Consul have reported. Each test names its report."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import jobs
from tests.harness.catalog import (
    allocation,
    endpoints,
    event_types,
    events,
    listed,
    local_file,
    output,
    serving,
    settle,
    states,
    wait_for_status,
    wait_until_scheduled,
)
from tests.harness.jobs import MILLISECOND, SECOND
from tests.harness.waiting import consistently, eventually

PEERS = '{{ range nomadService "web" }}{{ .Port }} {{ end }}'


def watcher_job(text=PEERS, script="cat local/peers; echo; exec sleep 1000", **template):
    template = {"EmbeddedTmpl": text, "DestPath": "local/peers", "Splay": 0, **template}
    return jobs.job(jobs.group(jobs.shell_task("watcher", script, Templates=[template])), name="watcher")


def rendered_ports(node, watcher):
    return sorted(map(int, local_file(node, watcher.allocation_id, "peers", "watcher").read_text().split()))


def ports_of(processes):
    return sorted(port for process in processes for port in process.ports)


def scale(agent, count):
    agent.api.post("/v1/job/web/scale", {"Target": {"Group": "app"}, "Count": count})


def test_nomad_16616_restart_an_allocation_and_stop_it_at_once(cluster, agent):
    agent.run(jobs.web_job())
    for _ in range(3):
        (before,) = settle(cluster, agent, 1)
        restart_allocation(agent, before, None)
        eventually(lambda: "Restart Signaled" in event_types(agent, before.allocation_id))  # noqa: B023
        agent.api.post(f"/v1/allocation/{before.allocation_id}/stop")
        eventually(lambda: allocation(agent, before.allocation_id)["ClientStatus"] == "complete")  # noqa: B023
    settle(cluster, agent, 1)
    assert states(agent) == ["ready"]


def test_nomad_16616_add_a_tag_and_redeploy(cluster, agent):
    agent.run(jobs.web_job(Count=2))
    before = settle(cluster, agent, 2)
    agent.run(jobs.web_job(Count=2, Services=[jobs.service(Tags=["new"])]))
    eventually(lambda: [instance["Tags"] for instance in listed(agent)] == [["new"], ["new"]])
    assert settle(cluster, agent, 2) == before


def test_nomad_16616_purge_and_redeploy(cluster, agent):
    network = [{"ReservedPorts": [{"Label": "http", "Value": cluster.static_port}]}]
    seen = set()
    for _ in range(3):
        agent.run(jobs.web_job(Networks=network))
        eventually(lambda: dict(endpoints(agent)).keys() - seen)
        (web,) = settle(cluster, agent, 1)
        # It got the port without a crash, so it waited for the purged one to give it up.
        assert allocation(agent, web.allocation_id)["TaskStates"]["web"]["Restarts"] == 0
        seen.add(web.allocation_id)
        agent.api.delete("/v1/job/web?purge=true")
    settle(cluster, agent, 0)
    eventually(lambda: states(agent) == [])


def test_nomad_16616_exhaust_the_restart_policy(cluster, agent):
    policies = {
        "RestartPolicy": jobs.restart_policy(Attempts=2),
        "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
    }
    agent.run(jobs.web_job(**policies))
    killed = []
    while len(killed) < 3:
        (web,) = settle(cluster, agent, 1)
        os.kill(web.pid, signal.SIGKILL)
        killed.append(web.pid)
        eventually(lambda: not set(killed) & {process.pid for process in cluster.tasks()})
    assert wait_for_status(agent, "failed")["TaskStates"]["web"]["Restarts"] == 2
    assert (states(agent), cluster.tasks()) == ([], [])


def test_nomad_16983_templates_ignore_nomad_addr_in_the_agents_environment(cluster):
    agent = cluster.add("agent", server={}, client={})
    agent.environment |= {"NOMAD_ADDR": f"http://127.0.0.1:{cluster.static_port}", "NOMAD_NAMESPACE": "other"}
    agent.start().run(jobs.web_job())
    web = settle(cluster, agent, 1)
    agent.run(watcher_job())
    (watcher,) = eventually(lambda: cluster.tasks("watcher"))
    assert rendered_ports(agent, watcher) == ports_of(web)


def test_nomad_16983_every_face_gives_one_answer(cluster):
    server = cluster.start_server()
    node = cluster.start_node(server)
    server.run(jobs.web_job(Count=2))
    web = settle(cluster, server, 2)
    server.run(watcher_job())
    (watcher,) = eventually(lambda: cluster.tasks("watcher"))
    faces = [
        listed(server),
        listed(node),
        server.api.get("/v1/job/web/services"),
        [
            each
            for process in web
            for each in node.api.get(f"/v1/allocation/{process.allocation_id}/services")
        ],
        json.loads(node.cli("service", "info", "-json", "web").stdout),
    ]
    assert [sorted(instance["Port"] for instance in face) for face in faces] == [ports_of(web)] * len(faces)
    assert rendered_ports(node, watcher) == ports_of(web)


def test_nomad_15630_a_crash_loop_never_lists_more_than_runs(cluster, agent):
    agent.run(jobs.web_job(Count=2, RestartPolicy=jobs.restart_policy(Delay=MILLISECOND)))
    for round_number in range(10):
        victim = settle(cluster, agent, 2)[round_number % 2]
        os.kill(victim.pid, signal.SIGKILL)
        if round_number % 4 == 3:
            agent.kill()
            agent.start()
        eventually(lambda: victim.pid not in [process.pid for process in cluster.tasks()])  # noqa: B023
        assert len(states(agent)) == 2
        assert len(serving(cluster)) <= 2
    settle(cluster, agent, 2)


def test_nomad_7857_script_checks_go_on_after_an_agent_restart(cluster, agent):
    check = {
        "Name": "script",
        "Type": "script",
        "Command": "/bin/sh",
        "Args": ["-c", "test ! -e local/sick || { echo it is sick; exit 2; }"],
        "Interval": SECOND,
        "Timeout": 10 * SECOND,
    }
    agent.run(jobs.job(jobs.group(jobs.web_task(Services=[jobs.service(Checks=[check])]))))
    (web,) = settle(cluster, agent, 1)
    agent.kill()
    agent.start()
    local_file(agent, web.allocation_id, "sick").touch()
    eventually(lambda: states(agent) == ["failing"])
    assert "it is sick" in listed(agent, query="?all=true")[0]["Reason"]
    local_file(agent, web.allocation_id, "sick").unlink()
    assert settle(cluster, agent, 1) == [web]


def stop_job(agent, _web, _job):
    agent.api.delete("/v1/job/web")


def purge_job(agent, _web, _job):
    agent.api.delete("/v1/job/web?purge=true")


def stop_allocation(agent, web, _job):
    agent.api.post(f"/v1/allocation/{web.allocation_id}/stop")


def restart_allocation(agent, web, _job):
    """The route answers only when the restart is over, and these tests are about the time before."""
    pool = ThreadPoolExecutor()
    pool.submit(agent.api.request, "POST", f"/v1/client/allocation/{web.allocation_id}/restart")
    pool.shutdown(wait=False)


def scale_down(agent, _web, _job):
    scale(agent, 0)


def update_job(agent, _web, job):
    agent.run({**job, "Meta": {"version": "2"}})


def change_template(agent, _web, _job):
    agent.run(jobs.web_job("other"))


def end_leader(agent, web, _job):
    local_file(agent, web.allocation_id, "quit", "leader").touch()


@pytest.mark.parametrize(
    ("cause", "where"),
    [
        (stop_job, "group"),
        (purge_job, "task"),
        (stop_allocation, "agent"),
        (restart_allocation, "group"),
        (restart_allocation, "task"),
        (restart_allocation, "agent"),
        (scale_down, "group"),
        (update_job, "agent"),
        (change_template, "group"),
        (end_leader, "task"),
    ],
)
def test_nomad_25289_every_path_withdraws_then_waits_then_signals(cluster, cause, where):
    delay = 700 * MILLISECOND
    agent = cluster.start_agent(drain_delay="700ms" if where == "agent" else "0s")
    template = {"EmbeddedTmpl": '{{ nomadService "other" | len }}', "DestPath": "local/other", "Splay": 0}
    web_task = jobs.web_task(Templates=[template], ShutdownDelay=delay if where == "task" else 0)
    leader = jobs.shell_task(
        "leader",
        "while [ ! -e local/quit ]; do sleep 0.05; done",
        Leader=True,
        RestartPolicy=jobs.restart_policy(Attempts=0),
    )
    group = jobs.group(
        web_task, leader, Services=[jobs.service()], ShutdownDelay=delay if where == "group" else None
    )
    job = jobs.job(group)
    agent.run(job)
    (web,) = settle(cluster, agent, 1)

    times_listed = [time.time_ns()]
    cause(agent, web, job)

    def is_signalled():
        asked, is_listed = time.time_ns(), web.allocation_id in dict(endpoints(agent))
        if "SIGINT" in output(agent, web.allocation_id):
            return True  # What was listed may be its successor.
        if is_listed:
            times_listed.append(asked)
        return False

    eventually(is_signalled, interval=0.005)
    signalled = int(output(agent, web.allocation_id).split("SIGINT ")[1].split()[0])
    assert signalled - times_listed[-1] >= delay


def test_the_wait_starts_only_when_the_server_has_acknowledged_the_withdrawal(cluster):
    server = cluster.start_server()
    node = cluster.start_node(server, drain_delay="500ms")
    server.run(jobs.web_job())
    (web,) = settle(cluster, server, 1)
    with server.frozen():
        asked = time.time_ns()
        restart_allocation(node, web, None)
        time.sleep(1)
        thawed = time.time_ns()
    eventually(lambda: "SIGINT" in output(node, web.allocation_id))
    signalled = int(output(node, web.allocation_id).split("SIGINT ")[1].split()[0])
    assert signalled >= min(thawed, asked + 5 * SECOND) + 500 * MILLISECOND


def test_nomad_11558_a_template_converges_on_the_latest_data(cluster, agent):
    """The watcher is slow to stop and restarts at each change, so changes come at every stage of that."""
    agent.run(jobs.web_job())
    agent.run(
        watcher_job(script="trap 'sleep 0.2; exit' INT; cat local/peers; echo; while :; do sleep 0.05; done")
    )
    for count in (4, 2, 5, 1, 3):
        scale(agent, count)
        time.sleep(0.1)
    wait_until_scheduled(agent.api)  # Or three of an earlier count could pass for the last.
    web = settle(cluster, agent, 3)

    def last_start_saw_the_truth():
        (watcher,) = cluster.tasks("watcher") or [None]
        lines = output(agent, watcher.allocation_id, "watcher").splitlines() if watcher else []
        return lines and sorted(map(int, lines[-1].split())) == ports_of(web)

    eventually(last_start_saw_the_truth)


def test_nomad_15115_a_failed_lookup_or_render_keeps_the_last_render(cluster):
    server = cluster.start_server()
    node = cluster.start_node(server)
    server.run(jobs.web_job())
    web = settle(cluster, server, 1)
    server.run(watcher_job('{{ (index (nomadService "web") 0).Port }}'))
    (watcher,) = eventually(lambda: cluster.tasks("watcher"))

    server.kill()
    eventually(lambda: "No server" in node.log.read_text())
    server.start()
    scale(server, 0)  # Now `index` fails.
    eventually(
        lambda: (
            "the last render stays" in events(server, watcher.allocation_id, "watcher")[-1]["DisplayMessage"]
        )
    )
    assert cluster.tasks("watcher") == [watcher]
    assert rendered_ports(node, watcher) == ports_of(web)

    scale(server, 1)
    web = settle(cluster, server, 1)
    eventually(lambda: rendered_ports(node, watcher) == ports_of(web))


def test_nomad_20618_timestamp_renders_only_when_a_dependency_changes(cluster, agent):
    agent.run(watcher_job(PEERS + '{{ timestamp "15:04:05.000000" }}'))
    (watcher,) = eventually(lambda: cluster.tasks("watcher"))
    file = local_file(agent, watcher.allocation_id, "peers", "watcher")
    first = file.read_text()
    agent.run(jobs.web_job("other"))
    settle(cluster, agent, 1, "other")
    agent.kill()
    agent.start()
    consistently(lambda: file.read_text() == first, 1.5)
    assert cluster.tasks("watcher") == [watcher]
    agent.run(jobs.web_job())
    eventually(lambda: file.read_text() != first)


def test_consul_7939_an_index_advances_exactly_when_the_answer_changes(cluster, agent):
    def index():
        return agent.api.request("GET", "/v1/service/web").index

    unknown = index()
    agent.run(jobs.web_job())
    settle(cluster, agent, 1)
    first = index()
    assert first > unknown

    agent.run(jobs.web_job("other"))
    settle(cluster, agent, 1, "other")
    agent.run({**jobs.web_job(), "Priority": 60})  # A new version, with the same answer.
    agent.kill()
    agent.start()
    agent.api.post("/v1/system/gc")
    assert agent.api.request("GET", f"/v1/service/web?index={first}&wait=300ms").index == first

    with ThreadPoolExecutor() as pool:
        parked = pool.submit(agent.api.request, "GET", f"/v1/service/web?index={first}&wait=1m")
        agent.api.delete("/v1/job/web?purge=true")
        woken = parked.result()
    assert (woken.json, woken.index > first) == ([], True)
    eventually(lambda: states(agent) == [])
    agent.api.post("/v1/system/gc")
    agent.kill()
    agent.start()
    assert index() == woken.index


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_fabio_861_instances_stay_through_a_restart_of_their_nodes_agent(cluster, how):
    server = cluster.start_server()
    node = cluster.start_node(server)
    server.run(jobs.web_job(Count=2))
    before = settle(cluster, server, 2)
    index = server.api.request("GET", "/v1/service/web").index
    node.stop(how)
    node.start()
    eventually(lambda: node.api.request("GET", "/v1/nodes").status == 200)
    assert server.api.request("GET", f"/v1/service/web?index={index}&wait=1500ms").index == index
    assert settle(cluster, server, 2) == before
