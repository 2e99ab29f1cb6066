"""Recipes for the faults of Nomad's own catalog. Each names its job and service after the fault."""

import shutil
from dataclasses import dataclass

import psutil

from tests.compat.doctor.ward_tools import (
    allocations,
    httpd,
    job,
    nomad_entries,
    pids,
    run,
    service,
    together,
    wait_for_log,
    web_job,
)
from tests.harness.catalog import event_types, pause_broker
from tests.harness.jobs import SECOND, restart_policy
from tests.harness.nomad import unmount_below
from tests.harness.patient import PATIENT_SERVER
from tests.harness.programs import OLD_NOMAD_VERSION
from tests.harness.waiting import eventually

NO_SECOND_CHANCE = {
    "RestartPolicy": restart_policy(Attempts=0),
    "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
}


@dataclass
class Fault:
    kind: str | None  # None where this version of Nomad does not have the fault.
    entry: dict  # As it was listed while all was well.
    node: str | None  # Its name, unless Nomad may have forgotten the node.
    pids: list  # Of the job's servers, once the fault is planted.

    def is_listed(self, server):
        listed = nomad_entries(server, self.entry["ServiceName"], self.entry["Namespace"])
        return self.entry["ID"] in [each["ID"] for each in listed]

    def assert_signature(self, ward, server):
        assert pids(ward, self.entry["JobID"]) == self.pids
        if self.kind is None:
            assert self.is_listed(server) == bool(self.pids)
        else:
            assert self.is_listed(server) == (self.kind == "zombie")
            assert bool(self.pids) == (self.kind == "missing")


def plant_all(ward, server):
    """N1 to N6, by name, on a WATCHFUL_SERVER. They share one wait for nodes to go down, and one outage."""
    steady, dying, wiped, frozen = together(
        *(lambda host=host: ward.start_nomad_client(server, f"127.0.0.{host}") for host in (11, 12, 13, 14))
    )
    faults = plant_n2_and_n4(ward, server, dying, frozen)
    faults |= plant_n1_and_n5(ward, server, steady)
    faults["n3"] = plant_n3(ward, server, wiped)
    faults["n6"] = plant_n6(ward, server, steady)
    for fault in faults.values():
        fault.assert_signature(ward, server)
    return faults


def plant_n2_and_n4(ward, server, dying, frozen):
    """Old Nomad clears the entries of a node that goes down, which cures N2 and causes N4."""
    old = ward.version == OLD_NOMAD_VERSION
    n2, n4 = together(
        lambda: start(ward, server, web_job("n2", on=dying)),
        lambda: start(ward, server, web_job("n4", on=frozen)),
    )
    ward.kill_processes(TEST_HOST=dying.name)
    server.api.delete("/v1/job/n2?purge=true")

    pause_broker(server, True)
    with frozen.frozen():
        wait_for_node(server, frozen, "down")
        wait_for_node(server, dying, "down")
    wait_for_node(server, frozen, "ready")
    pause_broker(server, False)
    eventually(lambda: all(each["Status"] != "pending" for each in server.api.get("/v1/evaluations")))
    server.api.put("/v1/system/gc")

    assert [each["ClientStatus"] for each in allocations(server, "n4")] == ["running"]
    return {
        "n2": Fault(None if old else "zombie", n2, None, []),
        "n4": Fault("missing" if old else None, n4, frozen.name, pids(ward, "n4")),
    }


def plant_n1_and_n5(ward, server, client):
    """The server is away while one task ends and another starts again. It returns as a PATIENT_SERVER."""
    # N5 needs the entry's removal to succeed and its return to fail, so the server goes between the two.
    slow_restart = {"RestartPolicy": restart_policy(Delay=8 * SECOND)}
    jobs = [
        job("n1", httpd(Services=[service("n1")]), on=client, group=NO_SECOND_CHANCE),
        job("n5", httpd(Services=[service("n5")]), on=client, group=slow_restart),
    ]
    n1, n5 = together(*(lambda each=each: start(ward, server, each) for each in jobs))

    _crash(ward, "n5")
    eventually(lambda: not nomad_entries(server, "n5"))
    server.kill()
    _crash(ward, "n1")
    wait_for_log(client, "failed to delete service registration", n1["ID"])
    wait_for_log(client, "marking allocation for GC", n1["AllocID"])
    wait_for_log(client, "Task hook failed", n5["AllocID"])
    server.config["server"] |= PATIENT_SERVER
    server.start()

    eventually(lambda: allocations(server, "n1")[0]["ClientStatus"] == "failed", timeout=90, interval=0.1)
    eventually(lambda: "Task hook failed" in event_types(server, n5["AllocID"]), timeout=90, interval=0.1)
    return {
        # New Nomad's server clears the entries of an allocation when it hears that it has ended.
        "n1": Fault("zombie" if ward.version == OLD_NOMAD_VERSION else None, n1, client.name, []),
        "n5": Fault("missing", n5, client.name, eventually(lambda: pids(ward, "n5"))),
    }


def plant_n3(ward, server, client):
    """Needs a PATIENT_SERVER. Old Nomad would clear a group service, or a down node's entries."""
    entry = start(ward, server, job("n3", httpd(Services=[service("n3")]), on=client))
    ward.kill_processes(TEST_HOST=client.name)
    server.api.delete("/v1/job/n3?purge=true")
    eventually(lambda: all(each["DesiredStatus"] == "stop" for each in allocations(server, "n3")))

    unmount_below(client.data)
    shutil.rmtree(client.data / "alloc")
    (client.data / "client" / "state.db").unlink()  # The node keeps its id.
    client.log.write_text("")
    client.start()
    wait_for_log(client, "node registration complete")
    eventually(lambda: all(each["ClientStatus"] == "complete" for each in allocations(server, "n3")))
    return Fault("zombie", entry, client.name, [])


def plant_n6(ward, server, client):
    """Outside the default namespace, and in a job with deployments and an instance that is still listed."""
    server.api.post("/v1/namespace/shop", {"Name": "shop"})
    group = {"Count": 2, "Update": {"MaxParallel": 1, "MinHealthyTime": 1, "HealthCheck": "task_states"}}
    entry = start(ward, server, web_job("n6", on=client, group=group, Namespace="shop"))
    wait_for_deployment(server, "n6", "successful", "shop")
    return delete_live_entry(ward, server, entry)


def delete_live_entry(ward, server, entry):
    server.api.delete(f"/v1/service/{entry['ServiceName']}/{entry['ID']}?namespace={entry['Namespace']}")
    node = server.api.get(f"/v1/node/{entry['NodeID']}")["Name"]
    return Fault("missing", entry, node, pids(ward, entry["JobID"]))


def start(ward, server, job):
    """Run a job whose service has its name, and return one of its entries once all are listed."""
    count = len(run(server, job))
    eventually(lambda: len(pids(ward, job["ID"])) == count)

    def all_listed():
        listed = nomad_entries(server, job["ID"], job.get("Namespace", "default"))
        return len(listed) == count and listed

    return eventually(all_listed)[0]


def wait_for_node(server, client, status):
    def statuses():
        return [each["Status"] for each in server.api.get("/v1/nodes") if each["Name"] == client.name]

    eventually(lambda: statuses() == [status], timeout=90, interval=0.1)


def wait_for_deployment(server, job_id, status, namespace="default"):
    """The deployment of the job's present version."""
    version = server.api.get(f"/v1/job/{job_id}?namespace={namespace}")["Version"]

    def reached():
        found = server.api.get(f"/v1/job/{job_id}/deployment?namespace={namespace}")
        return found and (found["JobVersion"], found["Status"]) == (version, status) and found

    return eventually(reached, timeout=90, interval=0.1)


def _crash(ward, job_id):
    (pid,) = pids(ward, job_id)
    psutil.Process(pid).kill()
