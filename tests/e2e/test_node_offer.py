"""A real agent offers what its config and this machine allow."""

import os
import subprocess

from tests.harness.jobs import group, job, shell_task
from tests.harness.waiting import eventually


def test_a_task_gets_the_one_core_that_may_be_reserved(cluster):
    core = max(os.sched_getaffinity(0))
    agent = cluster.start_agent(reservable_cores=str(core), cpu_total_compute=100_000)
    pinned = shell_task("main", "exec sleep 600", Resources={"Cores": 1, "MemoryMB": 20})
    agent.run(job(group(pinned)))
    (task,) = eventually(cluster.tasks)
    environment = eventually(lambda: {each.pid: found for each, found in cluster.processes()}.get(task.pid))
    allocation = agent.api.get(f"/v1/allocation/{task.allocation_id}")
    speed = agent.api.get(f"/v1/node/{allocation['NodeID']}")["Attributes"]["cpu.frequency"]
    assert (environment["NOMAD_CPU_CORES"], environment["NOMAD_CPU_LIMIT"]) == (str(core), speed)
    shown = allocation["AllocatedResources"]["Tasks"]["main"]["Cpu"]
    assert shown == {"CpuShares": int(speed), "ReservedCores": [core]}


def test_an_agent_that_reserves_more_than_there_is_says_so_and_ends(cluster):
    agent = cluster.add("agent", server={}, client={"memory_total_mb": 100, "reserved": {"memory": 101}})
    ended = subprocess.run(agent.command(), env=agent.environment, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"Error: {agent.data}.json:1:")
    assert ended.stderr.endswith(": client.reserved.memory is 101 MB, but this node has only 100\n")
