"""Services, their checks and their states."""

import os
import signal

from tests.harness import jobs
from tests.harness.catalog import (
    allocation,
    events,
    listed,
    local_file,
    only_allocation,
    settle,
    states,
    wait_for_status,
)
from tests.harness.jobs import MILLISECOND, SECOND
from tests.harness.waiting import eventually

HOUR = 3600 * SECOND


def instance(agent, name="web"):
    (found,) = eventually(lambda: listed(agent, name, "?all=true"))
    return found


def checks(agent, allocation_id):
    return list(agent.api.get(f"/v1/client/allocation/{allocation_id}/checks").values())


def gated_web_task(**fields):
    """Listens once local/go exists."""
    task = jobs.web_task(**fields)
    wrapper = ["-c", 'until [ -e local/go ]; do sleep 0.02; done; exec "$@"', "sh"]
    task["Config"] = {
        "command": "/bin/sh",
        "args": [*wrapper, task["Config"]["command"], *task["Config"]["args"]],
    }
    return task


def script_check(script, **fields):
    return {
        "Name": "script",
        "Type": "script",
        "Command": "/bin/sh",
        "Args": ["-c", script],
        "Interval": SECOND,
        "Timeout": 10 * SECOND,
        **fields,
    }


def test_an_instance_goes_through_its_states_and_says_why(cluster, agent):
    slow_restart = jobs.restart_policy(Attempts=2, Delay=600 * SECOND)
    agent.run(jobs.job(jobs.group(gated_web_task(), Services=[jobs.service()], RestartPolicy=slow_restart)))
    eventually(lambda: "connection refused" in instance(agent)["Reason"])
    assert (states(agent), listed(agent)) == (["starting"], [])
    allocation_id = instance(agent)["AllocID"]

    local_file(agent, allocation_id, "go").touch()
    (web,) = settle(cluster, agent, 1)
    assert instance(agent)["ID"] == f"_nomad-task-{allocation_id}-group-app-web-http"

    local_file(agent, allocation_id, "sick").touch()
    eventually(lambda: states(agent) == ["failing"])
    assert instance(agent)["Reason"] == 'check "health" fails: HTTP 500 the database is on fire'
    assert [(each["Status"], each["Output"]) for each in checks(agent, allocation_id)] == [
        ("failure", "the database is on fire")
    ]
    assert listed(agent) == agent.api.get("/v1/services") == []

    local_file(agent, allocation_id, "sick").unlink()
    assert settle(cluster, agent, 1) == [web]

    os.kill(web.pid, signal.SIGKILL)
    reason = 'task "web" waits to restart: Exit Code: 137, Signal: 9'
    eventually(lambda: instance(agent)["Reason"] == reason)  # Its check may fail first.
    assert states(agent) == ["failing"]


def test_a_stopped_instance_drains_while_it_still_serves(cluster, agent):
    agent.run(jobs.web_job(ShutdownDelay=HOUR))
    before = settle(cluster, agent, 1)
    agent.api.delete("/v1/job/web")
    eventually(lambda: states(agent) == ["draining"])
    assert (listed(agent), cluster.tasks()) == ([], before)


def test_no_shutdown_delay_skips_the_wait(cluster, agent):
    agent.run(jobs.web_job(ShutdownDelay=HOUR))
    settle(cluster, agent, 1)
    agent.api.delete("/v1/job/web?no_shutdown_delay=true")
    wait_for_status(agent, "complete")


def test_an_instance_that_was_never_ready_does_not_wait_to_drain(cluster):
    agent = cluster.start_agent(drain_delay="1h")
    agent.run(jobs.job(jobs.group(gated_web_task(), Services=[jobs.service()])))
    wait_for_status(agent, "running")
    agent.api.delete("/v1/job/web")
    wait_for_status(agent, "complete")


def test_a_check_is_retried_long_before_its_interval_until_it_passes(cluster, agent):
    tcp = {"Name": "port", "Type": "tcp", "Interval": HOUR, "Timeout": 10 * SECOND}
    service = jobs.service(Checks=[tcp, jobs.http_check(Interval=HOUR)])
    agent.run(jobs.job(jobs.group(gated_web_task(Services=[service]))))
    eventually(lambda: "connection refused" in instance(agent)["Reason"])
    local_file(agent, instance(agent)["AllocID"], "go").touch()
    settle(cluster, agent, 1)


def test_publish_unready_lists_an_instance_that_is_starting(agent):
    service = jobs.service(Meta={"publish_unready": "true"})
    agent.run(jobs.job(jobs.group(gated_web_task(), Services=[service])))
    eventually(lambda: len(listed(agent)) == 1)
    assert states(agent) == ["starting"]


def test_a_script_that_warns_stays_listed_and_one_that_hangs_does_not(agent):
    warns = jobs.service("warns", Checks=[script_check("echo disk nearly full; exit 1")])
    hangs = jobs.service("hangs", Checks=[script_check("sleep 1000", Timeout=SECOND)])
    agent.run(jobs.job(jobs.group(jobs.web_task(Services=[warns, hangs]))))
    eventually(lambda: listed(agent, "warns"))
    assert instance(agent, "warns")["Reason"] == 'check "script" warns: disk nearly full'
    eventually(lambda: "timed out after 1s" in instance(agent, "hangs")["Reason"])
    assert listed(agent, "hangs") == []


def test_check_restart_restarts_a_sick_task_and_counts_against_its_policy(cluster, agent):
    check = jobs.http_check(CheckRestart={"Limit": 2, "Grace": 3 * SECOND})
    policies = {
        "RestartPolicy": jobs.restart_policy(Attempts=1),
        "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
    }
    agent.run(jobs.web_job(Services=[jobs.service(Checks=[check])], **policies))
    (web,) = settle(cluster, agent, 1)
    local_file(agent, web.allocation_id, "sick").touch()
    assert wait_for_status(agent, "failed")["TaskStates"]["web"]["Restarts"] == 1
    causes = [
        each["DisplayMessage"]
        for each in events(agent, web.allocation_id)
        if each["Type"] == "Restart Signaled"
    ]
    assert causes[-1] == 'healthcheck: check "health" unhealthy: the database is on fire'


def test_a_change_of_tags_checks_and_count_restarts_nothing_and_leaves_no_gap(cluster, agent):
    agent.run(jobs.web_job())
    (web,) = settle(cluster, agent, 1)
    slow = script_check("sleep 0.5", TaskName="web")
    changed = jobs.service(Tags=["v2"], Checks=[jobs.http_check(Path="/other"), slow])
    reply = agent.api.request("GET", "/v1/service/web")
    agent.run(jobs.web_job(Count=2, Services=[changed, jobs.service("added")]))
    while [each["Tags"] for each in reply.json] != [["v2"], ["v2"]]:
        reply = agent.api.request("GET", f"/v1/service/web?index={reply.index}&wait=30s")
        assert web.allocation_id in [each["AllocID"] for each in reply.json]
    assert web in settle(cluster, agent, 2)
    assert allocation(agent, web.allocation_id)["Job"]["Version"] == 1
    eventually(lambda: len(listed(agent, "added")) == 2)


def test_a_change_to_a_task_replaces_it_and_hands_over_its_static_port(cluster, agent):
    network = [{"ReservedPorts": [{"Label": "http", "Value": cluster.static_port}]}]
    agent.run(jobs.web_job(Networks=network, ShutdownDelay=500 * MILLISECOND))
    (before,) = settle(cluster, agent, 1)
    agent.run(jobs.web_job(Networks=network, Meta={"version": "2"}))
    eventually(lambda: allocation(agent, before.allocation_id)["ClientStatus"] == "complete")
    (after,) = settle(cluster, agent, 1)
    assert after.ports == before.ports
    assert allocation(agent, after.allocation_id)["TaskStates"]["web"]["Restarts"] == 0


def test_services_interpolate_runtime_variables_also_from_templates(cluster, agent):
    service = jobs.service(
        "web-${NOMAD_ALLOC_INDEX}",
        Tags=["${node.unique.name}", "${COLOUR}", "${unknown}"],
        Address="localhost",
    )
    template = {"EmbeddedTmpl": "COLOUR=blue", "DestPath": "local/env", "Envvars": True}
    agent.run(jobs.job(jobs.group(jobs.web_task(Services=[service], Templates=[template]))))
    (before,) = eventually(lambda: listed(agent, "web-0"))
    assert (before["Tags"], before["Address"]) == (["agent", "blue", "${unknown}"], "localhost")
    assert before["ID"] == f"_nomad-task-{only_allocation(agent)['ID']}-web-web-0-http"
    agent.kill()
    agent.start()
    assert listed(agent, "web-0") == [before]


def test_a_job_that_waits_for_room_is_placed_when_room_appears(cluster, agent):
    def hungry(name):
        return jobs.job(
            jobs.group(jobs.web_task(Resources={"MemoryMB": 6000}), Services=[jobs.service(name)]), name=name
        )

    agent.run(hungry("first"))
    settle(cluster, agent, 1, "first")
    evaluation_id = agent.run(hungry("web"))["EvalID"]
    failures = eventually(lambda: agent.api.get(f"/v1/evaluation/{evaluation_id}")["FailedTGAllocs"])
    assert failures["app"]["DimensionExhausted"] == {"memory": 1}
    agent.api.delete("/v1/job/first")
    settle(cluster, agent, 1)
    assert cluster.tasks("first") == []
