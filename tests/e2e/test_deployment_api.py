"""Deployments and the options of a submit, on Nomad's API."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from tests.harness.catalog import wait_for_status
from tests.harness.events import read_events
from tests.harness.jobs import group, job, task
from tests.harness.waiting import eventually


def manual(name="web", cpu=20, **fields):
    """Its allocations are healthy only once they are called so."""
    sleeper = task("main", "/bin/sleep", "1000", Resources={"CPU": cpu})
    return job(group(sleeper, Update={"HealthCheck": "manual"}, **fields), name=name)


def test_deployments_are_listed_awaited_and_judged(agent):
    api, ids = agent.api, {}
    for name in ("web", "other"):
        agent.run(manual(name))
        ids[name] = eventually(lambda name=name: api.get(f"/v1/job/{name}/deployment"))["ID"]
        wait_for_status(agent, "running", name)  # Its first reports would wake the reader below.

    def listed(query):
        return [each["JobID"] for each in api.get(f"/v1/deployments?{query}")]

    token = api.request("GET", "/v1/deployments?per_page=1").headers["X-Nomad-NextToken"]
    assert (listed("per_page=1"), listed(f"next_token={token}")) == (["web"], ["other"])
    assert listed(f"prefix={ids['other'][:13]}") == listed(f"filter={quote('JobID == other')}") == ["other"]
    assert listed("namespace=none") == []
    found = api.post("/v1/search", {"Context": "deployment", "Prefix": ids["web"][:13]})
    assert found["Matches"] == {"deployment": [ids["web"]]}
    assert api.post("/v1/search", {"Context": "node_pools", "Prefix": "d"})["Matches"]["node_pools"] == [
        "default"
    ]

    (member,) = api.get(f"/v1/deployment/allocations/{ids['web']}")
    assert member["DeploymentStatus"] is None
    verdict = {"DeploymentID": ids["web"], "HealthyAllocationIDs": [member["ID"]]}
    assert api.request("POST", f"/v1/deployment/allocation-health/{ids['other']}", verdict).status == 400
    index = api.request("GET", f"/v1/deployment/{ids['web']}").index
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.get, f"/v1/deployment/{ids['web']}?index={index}")
        api.post(f"/v1/deployment/allocation-health/{ids['web']}", verdict)
        assert waiting.result()["TaskGroups"]["app"]["HealthyAllocs"] == 1
    allocation = api.get(f"/v1/allocation/{member['ID']}")
    assert (allocation["DeploymentID"], allocation["DeploymentStatus"]["Healthy"]) == (ids["web"], True)
    eventually(lambda: api.get("/v1/job/web")["Stable"])
    api.post("/v1/job/web/stable", {"JobID": "web", "JobVersion": 0, "Stable": False})
    assert not api.get("/v1/job/web")["Stable"]


def test_a_submit_takes_a_priority_keeps_resources_and_overrides_bounds(cluster):
    api = cluster.start_server().api

    def priority(receipt):
        return api.get(f"/v1/evaluation/{receipt['EvalID']}")["Priority"]

    assert priority(api.post("/v1/jobs", {"Job": manual(Scaling={"Max": 1}), "EvalPriority": 70})) == 70
    api.post("/v1/jobs", {"Job": manual(cpu=90, Scaling={"Max": 2}), "PreserveResources": True})
    scale = {"Target": {"Group": "app"}, "Count": 3}
    assert api.request("POST", "/v1/job/web/scale", scale).status == 400
    api.post("/v1/job/web/scale", scale | {"PolicyOverride": True})
    (stored,) = api.get("/v1/job/web")["TaskGroups"]
    assert (stored["Count"], stored["Tasks"][0]["Resources"]["CPU"]) == (3, 20)
    assert priority(api.delete("/v1/job/web?eval_priority=80")) == 80


def test_eligibility_drains_and_pools_are_events(agent):
    api = agent.api
    node_id = eventually(lambda: api.get("/v1/nodes"))[0]["ID"]
    with read_events(api, "topic=Node&topic=NodePool") as events:
        api.post(f"/v1/node/{node_id}/eligibility", {"NodeID": node_id, "Eligibility": "ineligible"})
        events.until(Type="NodeEligibility", Key=node_id)
        api.post(f"/v1/node/{node_id}/drain", {"NodeID": node_id, "DrainSpec": {"Deadline": -1}})
        events.until(Type="NodeDrain", Key=node_id)
        api.post("/v1/node/pools", {"Name": "gpu"})
        events.until(Type="NodePoolUpserted", Key="gpu")
        api.delete("/v1/node/pool/gpu")
        assert events.until(Type="NodePoolDeleted")[-1]["Payload"]["NodePool"]["Name"] == "gpu"
