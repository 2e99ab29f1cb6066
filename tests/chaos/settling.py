"""After a healing: waits until every face of every agent lists exactly what runs."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPException

from dnslib import DNSRecord

from tests.chaos.clients import NO_WRITE_IS_LOST
from tests.chaos.workloads import GOSSIP, NAMES, STEADY
from tests.harness.hosts import DNS_PORT

CATALOG_IS_TRUE = "the catalog equals the processes"
BOUND_SECONDS = 30
_TIMEOUT_SECONDS = 5
_QUIET_SECONDS = 1


class LostWriteError(Exception):
    pass


def settle(storm, healed_at):
    """Returns the seconds from `healed_at` until a look had found every answer true."""
    while True:
        seconds = time.monotonic() - healed_at
        try:
            return _look(storm) - healed_at
        except LostWriteError as lost:
            storm.journal.fail(NO_WRITE_IS_LOST, str(lost))
            return None
        except (AssertionError, OSError, HTTPException) as wrong:
            if seconds > storm.bound:
                storm.journal.fail(CATALOG_IS_TRUE, f"{seconds:.0f} s after the healing: {wrong!r}")
                return None
        time.sleep(0.25)


def _look(storm):
    """Returns when it had the last answer, if all were true and nothing moved afterwards."""
    running, keys = storm.tasks.look(), list(storm.keys.acknowledged)
    server = storm.cluster.servers[0]
    _require_nodes_in_use(storm, server)
    jobs = {orders: _job_as_ordered(server, orders) for orders in storm.jobs}
    for orders, job in jobs.items():
        wanted = [job["version"]] * job["count"] if job["status"] == "running" else []
        versions = [task.version for task in running if task.job == orders.name]
        assert versions == wanted, f"{orders.name} runs the versions {versions}, and not {wanted}"
    for name in (STEADY, GOSSIP):
        hosts = sorted(task.host for task in running if task.job == name)
        assert hosts == [node.name for node in storm.cluster.nodes], f"{name} runs on {hosts}"

    outside = _outside_as_ordered(server, storm.outside)
    truth = {
        name: sorted((task.address, task.port) for task in running if task.job == name) for name in NAMES
    }
    truth[storm.outside.NAME] = outside
    with ThreadPoolExecutor(len(storm.cluster.agents)) as pool:
        list(pool.map(partial(_require_listed, truth), storm.cluster.agents))
    for agent in storm.cluster.agents:
        assert storm.keys.write(agent), f"{agent.name} takes no write"
    for each in storm.cluster.servers:
        assert not (lacks := storm.keys.missing_from(each, keys, "stale")), f"{each.name} lacks {lacks[:5]}"

    true_at = time.monotonic()
    time.sleep(_QUIET_SECONDS)
    wanted = {each["ID"] for each in _get(server.api, "/v1/allocations") if _is_wanted(each)}
    assert wanted == {task.allocation for task in running}, "allocations are still starting or stopping"
    assert storm.tasks.look() == running, "tasks are still starting or ending"
    for orders, job in jobs.items():
        orders.settle(job)
    for port, fact in storm.outside.listed.items():
        fact.settle(port in [each for _, each in outside])
    for fact in storm.drains.draining.values():
        fact.settle(False)
    return true_at


def _require_listed(truth, agent):
    for name, endpoints in truth.items():
        for face, listed in _faces(agent, name):
            assert listed == endpoints, f"{agent.name}'s {face} lists {listed} as {name}, not {endpoints}"


def _require_nodes_in_use(storm, server):
    for node in _get(server.api, "/v1/nodes"):
        assert node["Status"] == "ready", f"{node['Name']} is {node['Status']}"
        if node["SchedulingEligibility"] != "eligible":
            if True not in storm.drains.draining[node["Name"]].possible:
                raise LostWriteError(f"the drain of {node['Name']} was ended, and it is ineligible")
            storm.drains.cancel(node["Name"])
            raise AssertionError(f"{node['Name']} is still drained")


def _job_as_ordered(server, orders):
    reply = server.api.request("GET", f"/v1/job/{orders.name}", timeout=_TIMEOUT_SECONDS)
    assert reply.status in (200, 404), f"{server.name}: {reply.status} {reply.text}"
    found = {"status": "purged"}
    if reply.status == 200:
        (group,) = reply.json["TaskGroups"]
        status = "stopped" if reply.json["Stop"] else "running"
        found = {"status": status, "version": group["Tasks"][0]["Env"]["VERSION"], "count": group["Count"]}
    for name, value in found.items():
        if value not in (possible := orders.facts[name].possible):
            raise LostWriteError(f"the {name} of {orders.name} is {value}, and none of {possible}")
    return found


def _outside_as_ordered(server, orders):
    """An agent acknowledges these before the catalog has them, so a wrong one may yet come right."""
    listed = _get(server.api, f"/v1/service/{orders.NAME}")
    ports = {each["Port"] for each in listed}
    for port, fact in orders.listed.items():
        assert (port in ports) in fact.possible, (
            f"outside-{port} is {'still' if port in ports else 'not'} listed"
        )
    return sorted((each["Address"], each["Port"]) for each in listed)


def _faces(agent, name):
    for mode in ("", "stale"):
        listed = _get(agent.api, f"/v1/service/{name}?{mode}")
        yield f"Nomad API {mode}", sorted((each["Address"], each["Port"]) for each in listed)
        for query in (mode, f"{mode}&passing"):
            rows = _get(agent.consul, f"/v1/health/service/{name}?{query}")
            found = [
                (row["Service"]["Address"] or row["Node"]["Address"], row["Service"]["Port"]) for row in rows
            ]
            yield f"Consul API {query}", sorted(found)
    question = DNSRecord.question(f"{name}.service.consul", "SRV")
    reply = DNSRecord.parse(question.send(agent.address, DNS_PORT, tcp=True, timeout=_TIMEOUT_SECONDS))
    addresses = {record.rname: str(record.rdata) for record in reply.ar}
    yield "DNS", sorted((addresses.get(each.rdata.target, ""), each.rdata.port) for each in reply.rr)


def _is_wanted(allocation):
    return allocation["DesiredStatus"] == "run" and allocation["ClientStatus"] in ("pending", "running")


def _get(api, path):
    reply = api.request("GET", path, timeout=_TIMEOUT_SECONDS)
    assert reply.status == 200, f"{api.url}{path}: {reply.status} {reply.text}"
    return reply.json
