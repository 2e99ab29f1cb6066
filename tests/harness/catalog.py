"""Judges the catalog by the processes that the operating system reports."""

from tests.harness.waiting import eventually


def listed(agent, name="web", query=""):
    return agent.api.get(f"/v1/service/{name}{query}")


def states(agent, name="web"):
    return sorted(instance["State"] for instance in listed(agent, name, "?all=true"))


def endpoints(agent, name="web"):
    return sorted((instance["AllocID"], instance["Port"]) for instance in listed(agent, name))


def serving(cluster, job="web"):
    """The job's processes that listen on a port."""
    return [process for process in cluster.tasks(job) if process.ports]


def settle(cluster, agent, count, name="web"):
    """Wait until `count` processes of the job serve, and exactly these are listed. Returns the processes."""
    processes = []

    def agree():
        processes[:] = sorted(serving(cluster, name), key=lambda process: process.allocation_id)
        running = [(process.allocation_id, port) for process in processes for port in process.ports]
        assert endpoints(agent, name) == running
        assert len(running) == count
        return True

    eventually(agree)
    return processes


def allocation(agent, allocation_id):
    return agent.api.get(f"/v1/allocation/{allocation_id}")


def only_allocation(agent, job="web"):
    (found,) = eventually(lambda: agent.api.get(f"/v1/job/{job}/allocations"))
    return found


def wait_for_status(agent, status, job="web"):
    """The job's only allocation, once it has this status."""
    return eventually(lambda: (found := only_allocation(agent, job))["ClientStatus"] == status and found)


def wait_until_scheduled(api):
    """Until no evaluation is pending, but those that wait for their time."""
    path = "/v1/evaluations?namespace=*&status=pending"
    eventually(lambda: all(each.get("WaitUntil") for each in api.get(path)))


def events(agent, allocation_id, task="web"):
    """An allocation has no TaskStates until its node has reported."""
    return allocation(agent, allocation_id).get("TaskStates", {}).get(task, {}).get("Events") or []


def event_types(agent, allocation_id, task="web"):
    return [event["Type"] for event in events(agent, allocation_id, task)]


def output(node, allocation_id, task="web"):
    """What a task has printed, straight from the node's disk."""
    path = node.data / "alloc" / allocation_id / "alloc" / "logs" / f"{task}.stdout.0"
    return path.read_text() if path.exists() else ""


def local_file(node, allocation_id, name, task="web"):
    return node.data / "alloc" / allocation_id / task / "local" / name


def pause_broker(server, paused):
    config = server.api.get("/v1/operator/scheduler/configuration")["SchedulerConfig"]
    server.api.post("/v1/operator/scheduler/configuration", {**config, "PauseEvalBroker": paused})
