"""Which changes replace an allocation, beside the plans of real Nomad."""

import pytest

from muster.jobspec.admit import admit_job
from muster.scheduler.compare import group_needs_restart
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.waiting import eventually
from tests.unit.jobspec.documents import DNS, document, with_artifact, with_task_network

SLEEP = {"Config": {"command": "/bin/sleep", "args": ["3600"]}}
DATA = {"Name": "data", "Type": "host", "Source": "a"}
HTTP = {"DynamicPorts": [{"Label": "http"}]}


def sleeper(job=None, group=None, task=None):
    return document(job, {"Volumes": {"data": DATA}} | (group or {}), SLEEP | (task or {}))


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nomad")
    volumes = "".join(f'host_volume "{name}" {{ path = "{folder}" }}\n' for name in "ab")

    def with_volumes(config):
        return config.replace("client {\n", f"client {{\n{volumes}")

    with private_network(), real_nomad(folder, edit_config=with_volumes) as nomad:
        nomad.api.post("/v1/jobs", {"Job": sleeper()})
        eventually(
            lambda: nomad.api.get("/v1/job/shop/allocations")[0]["ClientStatus"] == "running", timeout=90
        )
        yield nomad.api


@pytest.mark.parametrize(
    "parts",
    [
        {"job": {"AllAtOnce": True}},
        {"task": {"User": "nobody"}},
        {"task": {"Driver": "exec"}},
        {"task": {"Resources": {"DiskMB": 100}}, "job": {"Priority": 60}},
        {"group": {"EphemeralDisk": {"Sticky": True}}},
        {"group": {"EphemeralDisk": {"Migrate": True}}},
        {"group": {"Volumes": {"data": DATA | {"Source": "b"}}}},
        {"group": {"Volumes": {"data": DATA | {"ReadOnly": True}}}},
        {"group": {"Volumes": {}}},
        {"group": {"Networks": [HTTP | {"Mode": "bridge"}]}},
        {"group": {"Networks": [HTTP | {"Mode": "host"}]}},
        {"group": {"Networks": [HTTP | {"DNS": DNS}]}},
        {"group": {"Networks": [HTTP | {"Hostname": "web"}]}},
        {"group": {"Networks": [HTTP | {"MBits": 10}]}},
        {"group": {"Networks": [{"DynamicPorts": [{"Label": "http", "To": 80}]}]}},
        with_artifact(),
        with_task_network(),
    ],
    ids=lambda parts: str(parts)[:70],
)
def test_a_change_replaces_an_allocation_if_it_does_in_nomad(api, parts):
    plan = api.post("/v1/job/shop/plan", {"Job": sleeper(**parts)})
    counts = plan["Annotations"]["DesiredTGUpdates"]["web"]
    old, new = (admit_job(each).job for each in (sleeper(), sleeper(**parts)))
    restarts = group_needs_restart(old, old.task_groups[0], new, new.task_groups[0])
    assert (counts["DestructiveUpdate"], counts["InPlaceUpdate"]) == (restarts, not restarts)
