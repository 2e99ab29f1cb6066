"""Containers on a real engine, run by one agent with the default settings."""

import socket
import urllib.request
from contextlib import suppress

import psutil
import pytest

from tests.harness.docker import IDLE, SERVE, container_task
from tests.harness.docker_site import ONCE, docker_site
from tests.harness.jobs import MILLISECOND, SECOND, service
from tests.harness.metrics import scrape
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, telemetry = tmp_path_factory.mktemp("docker"), {"publish_allocation_metrics": True}
    with docker_site(folder, telemetry=telemetry, extra_labels=["job_*", "task_name"]) as site:
        yield site


def fetch(address, port):
    with urllib.request.urlopen(f"http://{address}:{port}/", timeout=10) as answer:
        return answer.read()


def commands_in(site):
    found = []
    for pid in site.engine.pids():
        with suppress(psutil.Error):
            found.append(" ".join(psutil.Process(pid).cmdline()))
    return found


def test_a_container_serves_its_port_is_listed_and_leaves_nothing(site):
    web = site.run(
        container_task("web", SERVE, ports=["http"], labels=[{"${NOMAD_TASK_NAME}.tier": "front"}]),
        Networks=[{"DynamicPorts": [{"Label": "http", "To": 80}]}],
        Services=[service("served")],
    )
    (instance,) = eventually(lambda: site.listed("served"))
    assert fetch(instance["Address"], instance["Port"]) == b"ok"
    details = site.engine.inspect(web.container)
    assert {name: value for name, value in details["Config"]["Labels"].items() if "muster" not in name} == {
        "com.hashicorp.nomad.alloc_id": web.id,
        "com.hashicorp.nomad.job_id": web.job,
        "com.hashicorp.nomad.job_name": web.job,
        "com.hashicorp.nomad.task_name": "web",
        "web.tier": "front",
    }
    assert set(details["HostConfig"]["PortBindings"]) == {"80/tcp", "80/udp"}
    gateway = details["NetworkSettings"]["Gateway"]
    assert site.health()["Attributes"]["driver.docker.bridge_ip"] == gateway
    assert not any(each.startswith("TEST_CLUSTER") for each in details["Config"]["Env"])
    usage = site.agent.api.get(f"/v1/client/allocation/{web.id}/stats")
    assert usage["Tasks"]["web"]["ResourceUsage"]["MemoryStats"]["RSS"] > 0
    (resident,) = eventually(
        lambda: scrape(site.agent.api).find("nomad_client_allocs_memory_rss", alloc_id=web.id)
    )
    assert 0 < resident.value < 64 << 20
    web.stop()
    assert not web.until("dead").state["Failed"]
    eventually(lambda: web.container not in site.engine.containers("--all"))
    eventually(
        lambda: not any(web.id in each.read_text() for each in site.agent.data.glob("docker/*/*/record"))
    )


def test_the_older_port_map_publishes_and_renumbers_and_a_service_may_use_the_containers_address(site):
    own = {"CPU": 20, "MemoryMB": 64, "Networks": [{"DynamicPorts": [{"Label": "http"}, {"Label": "plain"}]}]}
    services = [service("outer"), service("inner", AddressMode="driver", Checks=[])]
    fields = {"Resources": own, "Services": services}
    web = site.run(container_task("web", SERVE, port_map=[{"http": 8080}], fields=fields), Networks=[])
    (outer,), (inner,) = (eventually(lambda name=name: site.listed(name)) for name in ("outer", "inner"))
    details = site.engine.inspect(web.container)
    assert (inner["Address"], inner["Port"]) == (details["NetworkSettings"]["IPAddress"], 8080)
    assert fetch(outer["Address"], outer["Port"]) == fetch(inner["Address"], 8080) == b"ok"
    assert len(details["HostConfig"]["PortBindings"]) == 4  # The task's other port needs no mention.
    web.stop()


def test_the_settings_of_a_job_hold_inside_its_container(site):
    script = """
        hostname; pwd; id -u; id -G; ulimit -Sn; ulimit -Hn; cat /proc/sys/net/core/somaxconn /etc/greeting
        grep CapBnd /proc/self/status; grep friend /etc/hosts; grep -e ^name -e ^search /etc/resolv.conf
        touch /tmp/x 2>&-  || echo read-only; touch /scratch/x /local/x /alloc/x /secrets/x && echo writable
        echo $PPID; echo complaint >&2; exit 3
    """
    task = container_task(
        "probe",
        script,
        fields={"User": "nobody", "Templates": [{"EmbeddedTmpl": "hello\n", "DestPath": "local/greeting"}]},
        hostname="box-${NOMAD_ALLOC_INDEX}",
        work_dir="/www",
        group_add=["77"],
        init=True,
        ulimit=[{"nofile": "100:200"}],
        sysctl=[{"net.core.somaxconn": 99}],
        readonly_rootfs=True,
        cap_drop=["all"],
        cap_add=["CAP_CHOWN"],
        extra_hosts=["friend:10.1.1.1"],
        dns_servers=["10.2.2.2"],
        dns_search_domains=["consul"],
        volumes=["local/greeting:/etc/greeting:ro"],
        mounts=[{"type": "tmpfs", "target": "/scratch", "tmpfs_options": {"size": 100000, "mode": 0o777}}],
    )
    probe = site.finish(task)
    assert probe.ending["ExitCode"] == 3, probe.story
    eventually(lambda: probe.output("stderr") == "complaint\n" and probe.output().endswith("\n1\n"))
    assert probe.output().splitlines() == [
        *("box-0", "/www", "65534", "65534 77", "100", "200", "99", "hello", "CapBnd:\t0000000000000001"),
        *("10.1.1.1\tfriend", "search consul", "nameserver 10.2.2.2", "read-only", "writable", "1"),
    ]


def test_a_task_that_outgrows_its_memory_is_reported_so(site):
    # The shell outlives the kill until the engine has heard of it, which is a race of the engine's own.
    script = "tail /dev/zero; until [ -e /local/go ]; do sleep 0.05; done; exit 137"
    hog = site.run(container_task("hog", script), **ONCE).until("running")
    eventually(lambda: "oom" in site.engine.cli("events", "--since=1", "--until=0s", "--filter=event=oom"))
    (hog.folder / "hog/local/go").touch()
    assert hog.until("dead").ending["Details"]["oom_killed"] == "true"


def test_a_terminals_long_lines_and_last_words_reach_the_log(site):
    script = "echo first; head -c 40000 /dev/zero | tr '\\0' x; echo; printf last"
    talker = site.finish(container_task("talker", script, tty=True))
    eventually(lambda: talker.output() == f"first\n{'x' * 40000}\nlast")


def test_signals_commands_and_consoles_reach_the_container(site):
    task = site.run(container_task("app", f"trap 'echo hung up' HUP; echo ready; {IDLE}"))
    eventually(lambda: task.output() == "ready\n" and task.state["State"] == "running")
    site.agent.api.post(f"/v1/client/allocation/{task.id}/signal", {"Task": "app", "Signal": "SIGHUP"})
    eventually(lambda: task.output() == "ready\nhung up\n")
    assert site.engine.cli("logs", task.container) == "ready\nhung up"
    script = "setsid sleep 7771 >&- 2>&- & cat; echo $NOMAD_TASK_NAME >&2; exit 4"
    done = site.agent.cli("alloc", "exec", "-t=false", task.id, "sh", "-c", script, input="typed")
    assert (done.returncode, done.stdout, done.stderr) == (4, "typed", "app\n")
    eventually(lambda: "sleep 7771" not in commands_in(site))
    task.stop()


def test_a_check_that_runs_out_of_time_is_killed_with_all_that_it_started(site):
    script = """
        [ -e /local/began ] && exit 0
        setsid sleep 7772 & env -i sleep 7772 & touch /local/began; exec env -i sleep 7772
    """
    check = {"Name": "slow", "Type": "script", "Command": "sh", "Args": ["-c", script]}
    check |= {"Interval": SECOND, "Timeout": SECOND}
    services = [service("checked", Provider="consul", Checks=[check])]
    task = site.run(container_task("app", fields={"Services": services}))
    eventually(lambda: site.agent.consul.get("/v1/health/service/checked?passing"))  # On its second run.
    eventually(lambda: "sleep 7772" not in commands_in(site))
    assert task.container in site.engine.containers()
    task.stop()


def test_a_task_that_ignores_its_signal_is_killed_when_its_time_is_up(site):
    fields = {"KillSignal": "SIGUSR1", "KillTimeout": 200 * MILLISECOND}
    task = site.run(container_task("deaf", "echo ready; exec sleep 3600", fields=fields))
    eventually(task.output)
    task.stop()
    assert task.until("dead").ending["ExitCode"] == 137


@pytest.mark.slow
def test_a_container_that_somebody_removes_or_kills_is_replaced(site):
    task = site.run(container_task("app")).until("running")
    for restarts, order in enumerate((("rm", "--force"), ("kill",)), 1):
        site.engine.cli(*order, site.engine.inspect(task.container)["Id"])
        eventually(lambda count=restarts: (task.state["Restarts"], task.state["State"]) == (count, "running"))
        assert task.container in site.engine.containers()
    task.stop()


def test_a_taken_port_is_named(site):
    with socket.create_server(("127.0.0.1", port := site.cluster.static_port)):
        networks = [{"ReservedPorts": [{"Label": "http", "Value": port}]}]
        task = site.finish(container_task("web", ports=["http"]), Networks=networks)
    assert f"127.0.0.1:{port}: bind: address already in use" in task.story
    assert task.container not in site.engine.containers("--all")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"command": "absent"}, '"absent": executable file not found'),
        ({"ports": ["htpp"]}, 'no network block has the port "htpp". Did you mean "http"?'),
        ({"privileged": True}, "privileged is not allowed on this node; it needs allow_privileged"),
        ({"init": "${meta.absent}"}, "config.init must be true or false"),
    ],
)
def test_a_start_that_fails_names_the_cause(site, config, cause):
    task = site.finish(container_task("app", **config))
    assert cause in task.story
    assert task.state["Failed"]
    assert task.container not in site.engine.containers("--all")


def test_a_link_that_a_task_plants_is_not_mounted_for_the_next(site, tmp_path):
    (tmp_path / "private").write_text("the host's")
    planter = container_task(
        "planter", f"ln -s {tmp_path} /alloc/out", fields={"Lifecycle": {"Hook": "prestart"}}
    )
    reader = container_task("reader", "cat /loot/private", volumes=["../alloc/out:/loot"])
    task = site.run(reader, planter, kind="batch", **ONCE).until("dead")
    assert '"../alloc/out" is a link that leads out of the allocation\'s folder' in task.story
    assert task.output() == ""
