"""Host volumes and ephemeral disks, with real agents and tasks."""

import hashlib
import os

import pytest

from muster.drivers.exec.isolation import isolation_health
from tests.harness import jobs
from tests.harness.catalog import events, output, wait_for_status
from tests.harness.programs import unavailable
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

COUNT_STARTS = """
echo start >> $NOMAD_ALLOC_DIR/data/starts; echo start >> $NOMAD_TASK_DIR/starts
starts=$(cat $NOMAD_ALLOC_DIR/data/starts $NOMAD_TASK_DIR/starts | wc -l)
echo $starts $(ls $NOMAD_SECRETS_DIR | grep -c mine)
touch $NOMAD_SECRETS_DIR/mine; exec sleep 1000
"""


def need_exec():
    if trouble := isolation_health().trouble:
        unavailable(trouble)


def test_exec_tasks_mount_their_volumes(cluster, tmp_path):
    need_exec()
    folders = {name: tmp_path / f"volume-{name}" for name in ("own[0]", "own[1]", "shared", "locked")}
    for name, folder in folders.items():
        folder.mkdir()
        folder.chmod(0o777)
        (folder / "name").write_text(f"{name}\n")
    offered = {name: {"path": str(path), "read_only": name == "locked"} for name, path in folders.items()}
    agent = cluster.start_agent(host_volume=offered)
    volumes = {
        "own": {"Type": "host", "Source": "own", "PerAlloc": True},
        "shared": {"Type": "host", "Source": "shared"},
        "locked": {"Type": "host", "Source": "locked", "ReadOnly": True},
    }
    mounts = [{"Volume": name, "Destination": f"/{name}"} for name in volumes]
    mounts.append({"Volume": "shared", "Destination": "/view", "ReadOnly": True})
    script = (
        "for v in own shared locked view; do cat /$v/name; touch /$v/by-$NOMAD_ALLOC_INDEX || echo no; done"
    )
    task = jobs.shell_task("web", script, Driver="exec", VolumeMounts=mounts)
    agent.run(jobs.job(jobs.group(task, Count=3, Volumes=volumes), Type="batch"))

    def printed():
        return sorted(output(agent, each["ID"]).split() for each in agent.api.get("/v1/job/web/allocations"))

    rest = ["shared", "locked", "no", "shared", "no"]
    eventually(lambda: printed() == [["own[0]", *rest], ["own[1]", *rest]])  # There is no own[2].
    eventually(lambda: not cluster.tasks())
    agent.api.delete("/v1/job/web?purge=true")

    def is_collected():
        agent.api.put("/v1/system/gc")
        return not list((agent.data / "alloc").iterdir())

    eventually(is_collected, interval=0.2)
    assert {name: sorted(each.name for each in folder.iterdir()) for name, folder in folders.items()} == {
        "own[0]": ["by-0", "name"],
        "own[1]": ["by-1", "name"],
        "shared": ["by-0", "by-1", "name"],
        "locked": ["name"],
    }


@pytest.mark.parametrize("driver", [pytest.param("raw_exec", marks=pytest.mark.slow), "exec"])
def test_a_disk_follows_an_update_and_a_drain_and_is_given_up_with_its_node(cluster, driver):
    if driver == "exec":
        need_exec()
    server = cluster.start_server()
    first = cluster.start_node(server, "first", gc_max_allocs=1)
    seen = []

    def run(version):
        task = jobs.shell_task("web", COUNT_STARTS, Driver=driver, Env={"VERSION": version})
        pull = {"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": "second", "Weight": 100}
        server.run(jobs.job(jobs.group(task, EphemeralDisk={"Migrate": True}, Affinities=[pull])))

    def next_on(node, printed):
        def found():
            (new,) = [each for each in server.api.get("/v1/allocations") if each["ID"] not in seen] or [None]
            return new and new["ClientStatus"] == "running" and output(node, new["ID"]) == printed and new

        seen.append((new := eventually(found))["ID"])
        return new

    def told(allocation):
        return " ".join(each["DisplayMessage"] for each in events(server, allocation["ID"]))

    run("1")
    old = next_on(first, "2 0\n")
    large = os.urandom(5 << 20)
    (first.data / "alloc" / old["ID"] / "alloc/data/large").write_bytes(large)
    second = cluster.start_node(server, "second")
    run("2")
    old = next_on(first, "4 0\n")

    drain = f"/v1/node/{old['NodeID']}/drain"
    server.api.put(drain, {"DrainSpec": {"Deadline": 3600 * jobs.SECOND}})
    moved = next_on(second, "6 0\n")
    arrived = (second.data / "alloc" / moved["ID"] / "alloc/data/large").read_bytes()
    assert hashlib.sha256(arrived).digest() == hashlib.sha256(large).digest()
    assert f"Took over the ephemeral disk of allocation {old['ID'][:8]}" in told(moved)

    server.api.put(drain, {"DrainSpec": None, "MarkEligible": True})
    second.kill()
    server.api.put(f"/v1/node/{moved['NodeID']}/purge")
    assert "Starting with an empty ephemeral disk" in told(next_on(first, "2 0\n"))


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["server", "first", "second"])
def test_a_migration_outlives_the_death_of_any_agent(cluster, victim):
    server = cluster.start_server(heartbeat_grace="2m")
    first = cluster.start_node(server, "first")
    server.run(jobs.job(jobs.group(jobs.task("web", "/bin/sleep", "1000"), EphemeralDisk={"Migrate": True})))
    old = wait_for_status(server, "running")
    large = os.urandom(1 << 20) * 100
    (first.data / "alloc" / old["ID"] / "alloc/data/large").write_bytes(large)
    second = cluster.start_node(server, "second")

    server.api.put(f"/v1/node/{old['NodeID']}/drain", {"DrainSpec": {"Deadline": 3600 * jobs.SECOND}})
    eventually(lambda: list(second.data.glob("alloc/*/disk*/alloc/large")) or has_moved(cluster, old))
    (agent,) = [each for each in cluster.agents if each.name == victim]
    agent.kill()
    agent.start()

    eventually(lambda: has_moved(cluster, old), timeout=180)
    (arrived,) = second.data.glob("alloc/*/alloc/data/large")
    assert hashlib.sha256(arrived.read_bytes()).digest() == hashlib.sha256(large).digest()


def has_moved(cluster, old):
    return any(each.allocation_id != old["ID"] for each in cluster.tasks())
