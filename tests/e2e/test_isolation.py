"""What a real exec task can see and do, and what holds it."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from muster.drivers.driver import DriverError
from muster.drivers.exec.settings import SYSTEM_FOLDERS, PluginSettings
from muster.drivers.supervisor.names import NodeNames
from muster.model.network import Dns, Sandbox
from muster.model.process import Exit, Limits, Mount
from tests.harness.programs import require
from tests.harness.waiting import eventually
from tests.unit.drivers import kinds
from tests.unit.drivers.rig import HOUR, is_running, opened_rig

pytestmark = pytest.mark.lengthy

SYSTEM = {folder: folder for folder in SYSTEM_FOLDERS}
SMALL = {"limits": Limits(cpu=100, memory_mb=16)}
TAKE_40_MB = "exec dd if=/dev/zero of=/dev/null bs=40M count=1"
OUT_OF_MEMORY = Exit(code=137, signal=9, is_out_of_memory=True)


@pytest.fixture
def rig_with(tmp_path):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(opened_rig(tmp_path / "node", kinds.Exec(**settings)))
    assert cgroups_of_node(tmp_path / "node/data/supervisor") == []
    assert str(tmp_path) not in Path("/proc/self/mountinfo").read_text()


@pytest.fixture
def rig(rig_with):
    return rig_with()


def cgroups_of_node(folder):
    mark = NodeNames(str(folder)).cgroup_prefix.rstrip("-")
    return [name for _, names, _ in os.walk("/sys/fs/cgroup") for name in names if name.startswith(mark)]


def printed(rig, script, **options):
    """The lines that a task prints, which must succeed."""
    before, name = len(rig.output()), f"task{len(rig.exits)}"
    rig.start(name, f"set -e\n{script}", **options)
    assert rig.exit_of(name) == Exit(code=0), rig.output("stderr")
    return rig.output()[before:].decode().splitlines()


def namespace(kind, pid="thread-self"):
    return str(Path(f"/proc/{pid}/ns/{kind}").readlink())


def test_a_task_has_its_folders_and_a_system_that_it_cannot_change(rig):
    seen = printed(
        rig,
        """
        id -un; echo $HOME /proc/[0-9]*
        for folder in / /local /secrets /tmp /alloc/data /dev/shm; do : > $folder/made; done
        grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status | cut -f2
        awk '$4 ~ /^rw/ {print $2}' /proc/mounts | sort | xargs
        ls -d /home /root /var /opt 2>/dev/null || echo none > /dev/stdout
        """,
        environment={"HOME": os.environ["HOME"]},
    )
    assert seen == [
        "nobody",
        "/nonexistent /proc/1 /proc/2",
        *("0" * 16, "0" * 16, "1"),
        "/ /alloc /dev/pts /dev/shm /proc",
        "none",
    ]
    made = {str(path.parent.relative_to(rig.task_folder.parent)) for path in rig.root.rglob("made")}
    assert made == {"web", "web/local", "web/secrets", "web/tmp", "alloc/data"}


@pytest.mark.parametrize("mode", ["private", "host"])
def test_the_modes_of_namespaces(rig_with, mode):
    rig = rig_with(plugins={"exec": PluginSettings(allow_host_pid_mode=True, allow_host_ipc_mode=True)})
    seen = printed(rig, "cd /proc/self/ns; readlink pid ipc mnt", pid_mode=mode, ipc_mode=mode)
    is_shared = [each == namespace(kind) for each, kind in zip(seen, ("pid", "ipc", "mnt"), strict=True)]
    assert is_shared == [mode == "host", mode == "host", False]


def test_orphans_are_reaped(rig):
    assert printed(rig, "pid=$(true & echo $!); while [ -e /proc/$pid ]; do sleep 0.01; done") == []


def test_the_agents_data_and_config_are_hidden_wherever_they_lie(rig_with, tmp_path):
    for name in ("conf.d/a.hcl", "agent.hcl", "plain"):
        (tmp_path / "node" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "node" / name).write_text(f"{name}\n")
    node = tmp_path / "node"
    rig = rig_with(
        chroot_env={**SYSTEM, str(node): "/srv/node"}, hidden_paths=(f"{node}/conf.d", f"{node}/agent.hcl")
    )
    volume = Mount(source=str(node), destination="/volume")
    rig.start_ready("task", "", fields={"mounts": (volume,)})
    script = (
        "for top in /srv/node /volume; do cd $top; cat plain agent.hcl; find conf.d data -mindepth 1; done"
    )
    assert rig.execute(f"({script}) 2>/dev/null").result().output == "plain\nplain\n"
    (node / "edited").write_text("classified")
    (node / "edited").replace(node / "agent.hcl")
    assert rig.execute("cat /srv/node/agent.hcl").result().code == 1


def test_volumes_go_anywhere_and_keep_their_mode(rig, tmp_path):
    (volume := tmp_path / "volume").mkdir()
    volume.chmod(0o777)
    places = {"data": False, "/etc/muster-test/deep": True, "/lib/muster-test": True, "/local/in": False}
    mounts = tuple(Mount(source=str(volume), destination=at, is_read_only=ro) for at, ro in places.items())
    script = f"for at in {' '.join(places)}; do cat $at/file; touch $at/file || echo ro; done"
    seen = printed(rig, f"echo kept > /data/file; {script}; id -un", fields={"mounts": mounts})
    assert seen == ["kept", "kept", "ro", "kept", "ro", "kept", "nobody"]
    assert not Path("/etc/muster-test").exists()


def test_a_link_that_a_task_left_leads_no_mount_and_no_chmod_astray(rig, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_text("#!/bin/sh\n")
    printed(rig, f"ln -s {outside} /local/out")
    with pytest.raises(DriverError, match="at /local/out/new: Not a directory"):
        rig.start("a", "", fields={"mounts": (Mount(source=str(outside), destination="/local/out/new"),)})
    with pytest.raises(DriverError, match="cannot find the command 'out/file'"):
        rig.start("b", "", command="out/file")
    assert [(path.name, path.stat().st_mode & 0o111) for path in outside.iterdir()] == [("file", 0)]


def test_a_rendered_script_is_found_and_made_executable(rig):
    (rig.task_folder / "local/run").write_text("#!/bin/sh\necho $0 $PWD\n")
    for command in ("run", "local/run", "/local/run"):
        assert printed(rig, "", command=command, work_dir="/alloc") == ["/local/run /alloc"]


def test_capabilities_stay_within_what_the_node_allows(rig_with):
    rig = rig_with(
        denied_users=(), plugins={"exec": PluginSettings(allow_caps=("chown", "mknod", "net_raw"))}
    )

    def held(user, **config):
        (line,) = printed(rig, "grep CapEff /proc/self/status | cut -f2", fields={"user": user}, **config)
        return int(line, 16)

    assert held("nobody", cap_add=["CAP_NET_RAW"]) == 1 << 13
    assert held("root") == 1 << 0 | 1 << 27
    assert held("root", cap_drop=["all"], cap_add=["chown"]) == 1
    with pytest.raises(DriverError, match=r"cap_add has sys_admin, which .* allow_caps"):
        held("nobody", cap_add=["sys_admin"])
    script = "mknod /own-zero c 1 5; head -c1 /own-zero || echo no device; touch /etc/x || echo no change"
    assert printed(rig, script, fields={"user": "root"}) == ["no device", "no change"]


def test_a_start_that_fails_says_why_and_leaves_nothing(rig_with):
    rig = rig_with(
        plugins={"exec": PluginSettings(denied_host_uids=((10, 15),), denied_host_gids=((77, 77),))}
    )
    for options, cause in [
        ({"fields": {"user": "root"}}, "user.denylist forbids running as 'root'"),
        ({"fields": {"user": "0:5"}}, "user.denylist"),
        ({"fields": {"user": "12"}}, "denied_host_uids forbids running with the uid 12"),
        ({"fields": {"user": "nobody:77"}}, "denied_host_gids"),
        ({"fields": {"user": "no-such-user"}}, "has no user 'no-such-user'"),
        (
            {"fields": {"mounts": (Mount(source="/nowhere", destination="/v"),)}},
            "mount /nowhere at /v: No such",
        ),
        ({"fields": {"mounts": (Mount(source="/usr", destination="/a/.."),)}}, "cannot be mounted at /"),
        ({"fields": {"sandbox": Sandbox(id="a", path="/nowhere")}}, "join the network namespace /nowhere"),
        ({"fields": {"cores": (4000,)}}, "cpuset.cpus = 4000"),
        ({"work_dir": "/private"}, "cannot enter the folder '/private': Permission denied"),
        ({"command": "/etc/passwd"}, "cannot run '/etc/passwd': Permission denied"),
        ({"pid_mode": "shared"}, "pid_mode"),
        ({"pid_mode": "host"}, 'allow_host_pid_mode = true in plugin "exec"'),
        ({"ipc_mode": "host"}, 'allow_host_ipc_mode = true in plugin "exec"'),
    ]:
        with pytest.raises(DriverError, match=cause):
            rig.start("task", "", **options)
    assert sorted(path.name for path in rig.folder.iterdir()) == ["crashes.log", "lock", "socket"]
    assert (cgroups_of_node(rig.folder), rig.task_processes()) == ([], [])


def test_a_static_program_needs_no_system(rig_with):
    rig = rig_with(chroot_env={require("busybox"): "/bin/sh"})
    assert printed(rig, "echo /bin/* /u*") == ["/bin/sh /u*"]


@contextmanager
def sandbox_in(folder):
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        eventually(lambda: namespace("net", holder.pid) != namespace("net"))
        for name in ("hosts", "resolver"):
            (folder / name).write_text(f"the {name}\n")
        files = {"hosts_file": f"{folder}/hosts", "resolver_file": f"{folder}/resolver"}
        yield Sandbox(id="a", path=f"/proc/{holder.pid}/ns/net", **files), namespace("net", holder.pid)


def test_a_task_and_its_commands_share_user_namespaces_and_limits(rig, tmp_path):
    script = "id; cd /proc/self/ns; readlink net pid ipc mnt; cat /etc/hosts /etc/resolv.conf"
    with sandbox_in(tmp_path) as (sandbox, network):
        rig.start_ready("task", f"({script})", fields={"sandbox": sandbox, **SMALL})
    own = eventually(lambda: rig.output().endswith(b"the hosts\nthe resolver\n") and rig.output()).decode()
    assert network in own
    rig.kill_supervisor()
    assert rig.execute(script).result().output == own
    assert rig.execute(TAKE_40_MB).result().code == 137
    rig.stop("task", "SIGTERM")
    assert rig.exit_of("task") == Exit(code=143, signal=15)
    with pytest.raises(DriverError, match="not running"):
        rig.execute("true").result()


def test_raw_exec_joins_the_sandbox_as_its_user(tmp_path):
    script = "id -u; id -G; readlink /proc/self/ns/net; echo $A_KEY$OTHER$KEPT > /dev/stdout"
    kinds.Exec()  # It takes root.
    kind = kinds.RawExec(plugins={"raw_exec": PluginSettings(denied_envvars=("*_KEY",))})
    with opened_rig(tmp_path, kind) as rig, sandbox_in(tmp_path) as (sandbox, network):
        options = {
            "fields": {"sandbox": sandbox, "user": "4001:4002"},
            "environment": {"A_KEY": "a", "OTHER": "b", "KEPT": "c"},
            "work_dir": "/",
            "denied_envvars": ["OTHER"],
        }
        assert printed(rig, script, **options) == ["4001", "4002", network, "c"]
        assert rig.execute(script, **options).result().output.split() == ["4001", "4002", network, "c"]


def test_the_groups_dns_is_the_tasks(rig):
    dns = Dns(servers=("127.0.0.53",), searches=("a.test", "b.test"), options=("ndots:2",))
    seen = printed(rig, "cat /etc/resolv.conf", fields={"dns": dns})
    assert seen == ["nameserver 127.0.0.53", "search a.test b.test", "options ndots:2"]


@pytest.mark.parametrize(
    ("most_mb", "expected"), [(0, OUT_OF_MEMORY), (24, OUT_OF_MEMORY), (80, Exit(code=0)), (-1, Exit(code=0))]
)
def test_memory_is_limited(rig, most_mb, expected):
    rig.start("task", TAKE_40_MB, fields={"limits": Limits(cpu=100, memory_mb=16, memory_max_mb=most_mb)})
    assert rig.exit_of("task") == expected


@pytest.mark.parametrize("away", ["close", "crash"])
def test_running_out_of_memory_is_reported_after_an_absence(rig, away):
    process = rig.start("task", f"until [ -e go ]; do sleep 0.01; done; {TAKE_40_MB}", fields=SMALL)
    getattr(rig, away)()
    rig.touch("go")
    eventually(lambda: not is_running(process.pid))
    assert rig.open()["task"].exit.is_out_of_memory


def test_a_task_has_its_share_and_cannot_leave_its_cores(rig):
    core = max(os.sched_getaffinity(0))
    script = """
    cd /sys/fs/cgroup; cat cpu/cpu.shares || cat cpu.weight
    taskset -c 0-1023 grep Cpus_allowed_list /proc/self/status
    """
    share, allowed = printed(rig, script, fields={"cores": (core,), "limits": Limits(cpu=500, memory_mb=50)})
    assert (share in ("500", "19"), allowed.split()[1]) == (True, str(core))


def test_no_kill_of_the_supervisor_doubles_a_start_or_leaves_anything(rig):
    chance = random.Random(8)
    for number in range(12):
        launch = rig.launch(f"task{number}", f"echo {number} >> /local/ledger; exec sleep 900")
        supervisor = eventually(rig.supervisor)
        started = rig.submit(rig.driver.start(launch))
        time.sleep(chance.uniform(0, 0.02))
        os.kill(supervisor, signal.SIGKILL)
        started.result(60)
        eventually(lambda: not is_running(supervisor))  # noqa: B023
        eventually(lambda: rig.sleepers() == ["900"])
        rig.stop(launch.process_id, "SIGTERM", HOUR)
        rig.exit_of(launch.process_id)
    assert (rig.task_folder / "local/ledger").read_text().split() == [str(number) for number in range(12)]
    eventually(lambda: (rig.task_processes(), cgroups_of_node(rig.folder)) == ([], []))


def test_what_an_ended_task_left_is_cleared_without_its_record(rig):
    process = rig.start_ready("task", "", "exec sleep 900")
    rig.crash()
    with suppress(psutil.NoSuchProcess):
        psutil.Process(process.pid).kill()
    eventually(lambda: not is_running(process.pid))
    shutil.rmtree(rig.folder)
    assert rig.open() == {}
    eventually(lambda: (rig.task_processes(), cgroups_of_node(rig.folder)) == ([], []))
