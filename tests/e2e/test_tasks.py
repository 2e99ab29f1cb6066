"""Tasks on a node: their environment, order, restarts and ends."""

import os
import signal
import sys

import psutil

from tests.harness import jobs
from tests.harness.catalog import (
    allocation,
    event_types,
    events,
    local_file,
    only_allocation,
    output,
    settle,
    wait_for_status,
    wait_until_scheduled,
)
from tests.harness.jobs import MILLISECOND, SECOND
from tests.harness.waiting import consistently, eventually

NEVER_AGAIN = {"ReschedulePolicy": {"Attempts": 0, "Unlimited": False}}


def batch(*tasks, **group_fields):
    return jobs.job(jobs.group(*tasks, **NEVER_AGAIN, **group_fields), Type="batch")


def test_a_task_gets_nomads_environment_and_interpolation(cluster):
    agent = cluster.add("agent", server={}, client={"meta": {"rack": "r1"}})
    agent.environment |= {"FROM_AGENT": "kept", "NOMAD_TOKEN": "secret"}
    script = 'import os, sys; print(sys.argv[1], os.getcwd(), *map("=".join, os.environ.items()), sep="\\n")'
    task = jobs.task(
        "show",
        sys.executable,
        "-c",
        script,
        "ARG=${NOMAD_PORT_my-http} ${OWN} ${nope} $${OWN}; $(echo no shell)",
        Env={"OWN": "${meta.rack} ${node.unique.name} ${attr.kernel.name} café"},
        Meta={"a-b": "task ${NOMAD_ALLOC_INDEX}"},
    )
    agent.start().run(
        batch(task, Networks=[{"DynamicPorts": [{"Label": "my-http"}]}], Meta={"a-b": "group", "c": "d"})
    )
    done = allocation(agent, wait_for_status(agent, "complete")["ID"])
    port = done["AllocatedResources"]["Shared"]["Ports"][0]["Value"]
    folder = agent.data / "alloc" / done["ID"]
    lines = output(agent, done["ID"], "show").splitlines()
    assert lines[:2] == [
        f"ARG={port} r1 agent linux café ${{nope}} ${{OWN}}; $(echo no shell)",
        f"{folder}/show",
    ]
    assert set(lines) >= {
        "FROM_AGENT=kept",
        f"NOMAD_ADDR_my_http=127.0.0.1:{port}",
        f"NOMAD_ALLOC_DIR={folder}/alloc",
        "NOMAD_ALLOC_NAME=web.app[0]",
        "NOMAD_CPU_LIMIT=20",
        "NOMAD_DC=dc1",
        f"NOMAD_HOST_PORT_my_http={port}",
        "NOMAD_META_A_B=task 0",
        "NOMAD_META_a_b=task 0",
        "NOMAD_META_c=d",
        f"NOMAD_SECRETS_DIR={folder}/show/secrets",
        f"NOMAD_TASK_DIR={folder}/show/local",
    }
    assert not [line for line in lines if line.startswith("NOMAD_TOKEN")]


def test_lifecycle_hooks_run_in_order(agent):
    def step(name, then="", hook="", sidecar=False, first=""):
        script = f'{first}\necho {name} >> "$NOMAD_ALLOC_DIR/order"; {then}'
        return jobs.shell_task(name, script, Lifecycle={"Hook": hook, "Sidecar": sidecar} if hook else None)

    def wait_for(word):
        return f'until grep -qs {word} "$NOMAD_ALLOC_DIR/order"; do sleep 0.02; done'

    trap = """trap 'echo sidecar-stopped >> "$NOMAD_ALLOC_DIR/order"; exit' INT"""
    agent.run(
        batch(
            step("cleanup", hook="poststop"),
            step("after", hook="poststart", first=wait_for("main")),
            step("main", wait_for("after") + '; echo main-done >> "$NOMAD_ALLOC_DIR/order"'),
            step("init", hook="prestart", first=wait_for("sidecar") + "; sleep 0.2"),
            step("sidecar", "while :; do sleep 0.02; done", hook="prestart", sidecar=True, first=trap),
        )
    )
    done = wait_for_status(agent, "complete")
    order = (agent.data / "alloc" / done["ID"] / "alloc" / "order").read_text().split()
    assert order == ["sidecar", "init", "main", "after", "main-done", "sidecar-stopped", "cleanup"]
    assert "Main Tasks Dead" in event_types(agent, done["ID"], "sidecar")


def test_a_failed_prestart_task_fails_the_allocation_before_the_main_task_starts(agent):
    init = jobs.shell_task("init", "exit 3", Lifecycle={"Hook": "prestart"})
    agent.run(batch(init, jobs.web_task(), RestartPolicy=jobs.restart_policy(Attempts=1)))
    failed = wait_for_status(agent, "failed")
    assert event_types(agent, failed["ID"], "init") == [
        "Received",
        "Started",
        "Terminated",
        "Restarting",
        "Started",
        "Terminated",
        "Not Restarting",
    ]
    assert event_types(agent, failed["ID"]) == ["Received", "Sibling Task Failed", "Killed"]


def test_the_end_of_the_leader_stops_the_others(cluster, agent):
    leader = jobs.shell_task("leader", "until [ -e local/quit ]; do sleep 0.02; done", Leader=True)
    agent.run(batch(leader, jobs.web_task(KillSignal="SIGTERM"), Services=[jobs.service()]))
    (web,) = settle(cluster, agent, 1)
    local_file(agent, web.allocation_id, "quit", "leader").touch()
    wait_for_status(agent, "complete")
    assert "Leader Task Dead" in event_types(agent, web.allocation_id)
    assert "SIGTERM" in output(agent, web.allocation_id)


def test_a_command_that_cannot_be_run_is_named(agent):
    agent.run(batch(jobs.task("web", "no-such-program")))
    failed = wait_for_status(agent, "failed")
    (failure,) = [event for event in events(agent, failed["ID"]) if event["Type"] == "Driver Failure"]
    assert "no-such-program" in failure["DisplayMessage"]


def test_a_service_task_that_exits_cleanly_is_restarted(cluster, agent):
    agent.run(jobs.web_job())
    (before,) = settle(cluster, agent, 1)
    os.kill(before.pid, signal.SIGTERM)
    eventually(lambda: only_allocation(agent)["TaskStates"]["web"]["Restarts"] == 1)
    (after,) = settle(cluster, agent, 1)
    assert (after.allocation_id, after.ports) == (before.allocation_id, before.ports)


def test_a_tasks_whole_tree_ends_with_it(cluster, agent):
    script = "setsid sh -c 'sleep 1001 & echo $! > local/pid' ; trap '' INT; while :; do sleep 1; done"
    agent.run(jobs.job(jobs.group(jobs.shell_task("web", script, KillTimeout=200 * MILLISECOND))))
    running = wait_for_status(agent, "running")
    orphan = psutil.Process(int(eventually(lambda: local_file(agent, running["ID"], "pid").read_text())))
    agent.api.delete("/v1/job/web")
    wait_for_status(agent, "complete")
    eventually(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)
    assert cluster.tasks() == []


def test_restarting_all_tasks_runs_the_prestart_task_again(cluster, agent):
    init = jobs.shell_task("init", "echo ran", Lifecycle={"Hook": "prestart"})
    agent.run(jobs.job(jobs.group(init, jobs.web_task(), Services=[jobs.service()])))
    (web,) = settle(cluster, agent, 1)
    for restarts, (request, runs) in enumerate([({}, 1), ({"AllTasks": True}, 2)], start=1):
        agent.api.post(f"/v1/client/allocation/{web.allocation_id}/restart", request)
        eventually(lambda: only_allocation(agent)["TaskStates"]["web"]["Restarts"] == restarts)  # noqa: B023
        settle(cluster, agent, 1)
        assert output(agent, web.allocation_id, "init") == "ran\n" * runs


def test_a_failed_allocation_is_rescheduled_as_its_policy_says(agent):
    policy = {
        "Attempts": 1,
        "Interval": 3600 * SECOND,
        "Delay": 5 * SECOND,
        "DelayFunction": "constant",
        "Unlimited": False,
    }
    group = jobs.group(
        jobs.shell_task("web", "exit 1"),
        RestartPolicy=jobs.restart_policy(Attempts=0),
        ReschedulePolicy=policy,
    )
    agent.run(jobs.job(group))

    def statuses():
        return [each["ClientStatus"] for each in agent.api.get("/v1/job/web/allocations")]

    eventually(lambda: "failed" in statuses())
    agent.kill()  # The wait is in the store.
    agent.start()
    eventually(lambda: statuses() == ["failed", "failed"])
    first, second = sorted(agent.api.get("/v1/job/web/allocations"), key=lambda each: each["CreateTime"])
    assert second["CreateTime"] - first["CreateTime"] >= 5 * SECOND
    eventually(lambda: agent.api.get("/v1/job/web")["Status"] == "dead")


def test_collection_deletes_folders_but_never_runs_a_finished_batch_task_again(agent, tmp_path):
    ledger = tmp_path / "ledger"
    script = f'echo $NOMAD_ALLOC_INDEX >> {ledger}; [ "$NOMAD_ALLOC_INDEX" = 0 ] || exec sleep 1000'
    agent.run(batch(jobs.shell_task("web", script), Count=2))
    eventually(
        lambda: (
            sorted(each["ClientStatus"] for each in agent.api.get("/v1/allocations"))
            == ["complete", "running"]
        )
    )
    agent.api.post("/v1/system/gc")
    agent.api.post("/v1/job/web/evaluate", {})
    eventually(lambda: sorted(ledger.read_text().split()) == ["0", "1"])
    consistently(lambda: len(agent.api.get("/v1/allocations")) == 2, 0.3)

    agent.api.delete("/v1/job/web")
    eventually(lambda: {each["ClientStatus"] for each in agent.api.get("/v1/allocations")} == {"complete"})
    wait_until_scheduled(agent.api)
    agent.api.post("/v1/system/gc")
    assert agent.api.get("/v1/jobs") == agent.api.get("/v1/evaluations") == []
    eventually(lambda: not list((agent.data / "alloc").iterdir()))
