"""Deployments, system jobs, launches and drains, as real Nomad and Muster answer for them.

The one node is frozen, so every answer follows from the server's decisions alone.
"""

import copy
from contextlib import closing
from operator import itemgetter

import pytest

from tests.compat.test_differential import Transcript, compare, surprises, undocumented, vanished
from tests.harness.events import read_events
from tests.harness.jobs import job, task
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.patient import open_ward
from tests.harness.waiting import eventually

# As in test_differential.py.
INTENDED = {
    "Status of a bad request": [
        r"POST (deployment/.* (too early|again)|job/web/revert current) \| 500 becomes 400",
        r"POST job/web/revert unknown \| 500 becomes 404",
        r"POST job/web/revert stale \| 500 becomes 409",
    ],
    "Orders that change nothing": [r"POST deployment/(unblock/.*|promote/.* no canaries) \| 200 becomes 400"],
    "Deployments": [
        r"GET .*deployment.* \| body\.ModifyTime",
        r"GET deployment/\{deployment\} resumed \| body\.StatusDescription",
    ],
    "Stable versions": [r"GET job/web/versions \| body\.Versions\.Stable"],
    "`X-Nomad-KnownLeader`": [r"POST job/web/revert \| headers\.X-Nomad-(KnownLeader|LastContact) absent"],
    "Evaluations": [r"GET evaluation/.* \| body\.(PlanAnnotations|QueuedAllocations|SnapshotIndex) absent"],
    "Placement metrics": [
        r".* \| body\.Metrics\.(AllocationTime|NodesAvailable|NodesInPool|ScoreMetaData\..*)"
    ],
    "Allocations": [r"GET allocation/.* \| body\.SigningKeyID absent"],
    "Node pools": [r"GET node/pool.* \| body\.(Description|Hash|NodeIdentityTTL)"],
    "Drains and eligibility": [r"POST node/\{node\}/eligibility \| body\.NodeModifyIndex"],
}


def version(mark, name="web", *, memory=20, **fields):
    sleeper = task("main", "/bin/sleep", "1000", Env={"MARK": mark}, Resources={"MemoryMB": memory})
    return job({"Name": "app", "Tasks": [sleeper]}, name=name, **copy.deepcopy(fields))


def submit(side, document, note):
    side.ids["eval"] = side.send("POST", "jobs", {"Job": document}, note).json["EvalID"]
    side.settle()


def deploy(side, mark, name="web", **update):
    """Its allocations are healthy once they are called so."""
    fields = {"Type": "system"} if name == "everywhere" else {}
    document = version(mark, name, Update={"HealthCheck": "manual", **update}, **fields)
    side.send("POST", f"job/{name}/plan", {"Job": document}, mark)
    submit(side, document, mark)
    side.ids["deployment"] = side.send("GET", f"job/{name}/deployment", note=mark).json["ID"]
    (allocation,) = side.send("GET", "deployment/allocations/{deployment}", note=mark).json
    side.ids |= {"alloc": allocation["ID"], "node": allocation["NodeID"]}


def order(side, verb, note="", **fields):
    body = {"DeploymentID": side.ids["deployment"], **fields}
    side.send("POST", f"deployment/{verb}/{{deployment}}", body, note)


def await_success(side, note):
    path = f"/v1/deployment/{side.ids['deployment']}"
    eventually(lambda: side.api.get(path)["Status"] == "successful")
    side.settle()
    side.send("GET", "deployment/{deployment}", note=note)


def roll_out(side):
    deploy(side, "a")
    side.get("deployments deployments?namespace=none deployment/{deployment} evaluation/{eval}")
    order(side, "allocation-health", "a", HealthyAllocationIDs=[side.ids["alloc"]])
    await_success(side, "a")

    deploy(side, "b", Canary=1, AutoRevert=True)
    order(side, "promote", "too early", All=True)
    order(side, "promote", "no id", DeploymentID="")
    order(side, "promote", "other id", DeploymentID=side.ids["nobody"])
    order(side, "unblock")
    for note, is_paused in (("paused", True), ("resumed", False)):
        order(side, "pause", note, Pause=is_paused)
        side.send("GET", "deployment/{deployment}", note=note)
    order(side, "allocation-health", "b", HealthyAllocationIDs=[side.ids["alloc"]])
    side.get("allocation/{alloc}")
    order(side, "promote", Groups=["app"])
    await_success(side, "b")
    side.get("job/web/scale")

    deploy(side, "c", Canary=1, AutoRevert=True)
    order(side, "fail")
    side.send("GET", "deployment/{deployment}", note="failed")
    order(side, "fail", "again")
    side.settle()
    by_version = sorted(side.api.get("/v1/job/web/deployments"), key=itemgetter("JobVersion"))
    side.note("GET job/web/deployments", by_version)  # Nomad gives them in the order of their random ids.
    side.get("deployment/{nobody} deployment/allocations/{nobody}")
    side.send("POST", "search", {"Prefix": side.ids["deployment"][:8], "Context": "deployment"})


def go_back(side):
    for note, body in {
        "no id": {"JobID": ""},
        "current": {"JobVersion": 3},
        "unknown": {"JobVersion": 9},
        "stale": {"EnforcePriorVersion": 1},
        "": {"EnforcePriorVersion": 3},
    }.items():
        side.send("POST", "job/web/revert", {"JobID": "web", "JobVersion": 0} | body, note)
    side.settle()
    side.send("POST", "job/web/stable", {"JobID": "web", "JobVersion": 4, "Stable": True})
    side.get("job/web/versions")
    side.ids["deployment"] = side.api.get("/v1/job/web/deployment")["ID"]
    order(side, "promote", "no canaries", All=True)


def run_everywhere(side):
    deploy(side, "first", "everywhere")
    side.get("job/everywhere job/everywhere/summary")
    order(side, "allocation-health", "system", HealthyAllocationIDs=[side.ids["alloc"]])
    await_success(side, "system")
    submit(side, version("low", "low", memory=80_000, Priority=10), "low")
    urgent = version("urgent", "urgent", memory=80_000, Type="system", Priority=90)
    side.send("POST", "job/urgent/plan", {"Job": urgent})
    submit(side, urgent, "urgent")
    side.get("job/low/allocations job/urgent/allocations")


def launch(side):
    nightly = version(
        "x", "nightly", Type="batch", Periodic={"Specs": ["0 0 29 2 *"], "TimeZone": "Asia/Tokyo"}
    )
    side.send("POST", "job/nightly/plan", {"Job": nightly})
    submit(side, nightly, "nightly")
    submit(side, version("x", "order", Type="batch", ParameterizedJob={"MetaRequired": ["who"]}), "order")
    side.send("POST", "job/nightly/periodic/force")
    receipt = side.send("POST", "job/order/dispatch", {"Meta": {"who": "me"}, "Payload": "aGk="}).json
    side.ids["child"] = receipt["DispatchedJobID"]
    side.settle()
    eventually(lambda: side.api.get("/v1/job/order/summary")["Children"]["Running"])
    side.get("job/nightly job/order job/{child} jobs?prefix=order")


def take_the_node_away(side):
    side.get("node/pools node/pool/default")
    side.send("POST", "search", {"Prefix": "d", "Context": "node_pools"}, "pools")
    side.send("POST", "node/{node}/eligibility", {"NodeID": side.ids["node"], "Eligibility": "ineligible"})
    side.send("POST", "node/{node}/drain", {"NodeID": side.ids["node"], "DrainSpec": {"Deadline": -1}})


def transcribe(api):
    side = Transcript(api)
    with read_events(api, "topic=Deployment&topic=Node") as reader:
        for chapter in (roll_out, go_back, launch, run_everywhere, take_the_node_away):
            chapter(side)
        reader.until(Type="NodeDrain")
    for kind in (
        "PlanResult",
        "DeploymentAllocHealth",
        "DeploymentStatusUpdate",
        "DeploymentPromotion",
        "NodeDrain",
    ):
        event = next(each for each in reader.events if each["Type"] == kind)
        side.note(f"event {kind}", event | {"Payload": list(event["Payload"])})
    return side.answers


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    patience = {"heartbeat_grace": "10m"}
    with private_network():
        with open_ward(tmp_path_factory.mktemp("nomad")) as ward:
            server = ward.start_nomad_server("127.0.0.2", server=patience)
            client = ward.start_nomad_client(server, "127.0.0.3")
            eventually(
                lambda: (server.api.get("/v1/nodes")[0]["Drivers"] or {}).get("raw_exec", {}).get("Healthy")
            )
            with client.frozen():
                theirs = transcribe(server.api)
        with closing(Cluster(tmp_path_factory.mktemp("muster"))) as cluster:
            server = cluster.start_server(**patience)
            capacity = {"cpu_total_compute": 100_000, "memory_total_mb": 100_000}  # As Nomad's.
            with cluster.start_node(server, "nomad-3", **capacity).frozen():
                ours = transcribe(server.api)
    return list(compare(theirs, ours))


def test_every_difference_is_intended(found):
    assert not (lines := surprises(found, INTENDED)), "\n".join(lines)


def test_every_intended_difference_still_exists(found):
    assert vanished(found, INTENDED) == []


def test_every_intended_difference_is_documented():
    assert undocumented(INTENDED) == []
