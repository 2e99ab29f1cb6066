"""A real Docker engine, and registries on loopback. Use them only inside `private_network()`.

with private_network(), closing(Engine()) as engine:
    agent = engine.equip(cluster.add("agent", server={}, client={})).start()
    agent.run(job(group(container_task("web", SERVE, ports=["http"]))))
"""

import io
import json
import os
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import bcrypt

from tests.harness.docker_sweeper import cgroups_of, pids_in
from tests.harness.network import free_port
from tests.harness.processes import frozen
from tests.harness.programs import ROOT, clean_environment, require
from tests.harness.waiting import eventually

IMAGE = "127.0.0.1:1/busybox:1"  # Nothing listens there, so a pull by mistake goes nowhere.
IDLE = "trap 'exit 0' TERM INT; while :; do sleep 3600 & wait; done"  # What the image does by itself.
SERVE = f"trap exit TERM INT; httpd -p $NOMAD_PORT_http -h /www; {IDLE}"  # "/" and "/health" answer "ok".
USERNAME, PASSWORD = "reader", "hunter2-of-the-registry"


def container_task(name, script=IDLE, *, fields=None, **config):
    """Keyword arguments are keys of its config, and `fields` those of the task."""
    return {
        "Name": name,
        "Driver": "docker",
        "Config": {"image": IMAGE, "command": "sh", "args": ["-c", script], **config},
        "Resources": {"CPU": 20, "MemoryMB": 64},
        **(fields or {}),
    }


class Engine:
    """It is started at once, and has IMAGE. Keyword arguments are keys of daemon.json, with "_" for "-"."""

    def __init__(self, **settings):
        self._dockerd, self._docker = require("dockerd"), require("docker")
        for program in ("busybox", "iptables"):
            require(program)
        self.folder = Path(tempfile.mkdtemp(prefix="muster-engine-"))  # Short, for the sake of sockets.
        self._sweeper = subprocess.Popen(
            [sys.executable, "-m", "tests.harness.docker_sweeper", self.folder],
            stdin=subprocess.PIPE,
            cwd=ROOT,
            start_new_session=True,
        )
        self.endpoint = f"unix://{self.folder}/docker.sock"
        self.log = self.folder / "dockerd.log"
        self.environment = clean_environment(
            TEST_ENGINE=str(self.folder), DOCKER_HOST=self.endpoint, DOCKER_CONFIG=str(self.folder / "cli")
        )
        self.settings = {  # May be changed before the next start.
            "hosts": [self.endpoint],
            "data-root": str(self.folder / "data"),
            "exec-root": str(self.folder / "run"),
            "pidfile": str(self.folder / "dockerd.pid"),
            "deprecated-key-path": str(self.folder / "key.json"),
            "cgroup-parent": f"/{self.folder.name}",
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            **{key.replace("_", "-"): value for key, value in settings.items()},
        }
        self.process = None
        try:
            self.start()
            self.make_image(IMAGE)
        except BaseException:
            self.close()
            raise

    def start(self):
        _require_private_network()
        (config := self.folder / "daemon.json").write_text(json.dumps(self.settings))
        for stale in ("dockerd.pid", "run/containerd/containerd.pid"):  # It would take zombies for alive.
            (self.folder / stale).unlink(missing_ok=True)

        def answers():
            # One that follows a killed engine gives up if it meets that one's containerd as it dies.
            if self.process is None or (self.process.poll() is not None and next(tries, None)):
                with self.log.open("a") as log:
                    self.process = subprocess.Popen(
                        [self._dockerd, "--config-file", config],
                        env=self.environment,
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                    )
            if self.process.poll() is not None:
                raise RuntimeError(f"dockerd exited:\n{self.log.read_text()}")
            return self.answers()

        tries = iter(range(1, 4))
        eventually(answers, timeout=120)

    def answers(self):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(self.endpoint.removeprefix("unix://"))
            connection.sendall(b"GET /_ping HTTP/1.0\r\n\r\n")
            return b" 200 " in connection.recv(100)

    def stop(self, how=signal.SIGTERM):
        """Its containers end with it, unless it is killed or has `live_restore=True`."""
        self.process.send_signal(how)
        self.process.wait(120)
        self.process = None

    def frozen(self):
        return frozen(self.process)

    def cli(self, *arguments, **options):
        """What `docker` prints."""
        done = subprocess.run(
            [self._docker, *map(str, arguments)],
            env=self.environment,
            capture_output=True,
            timeout=120,
            **options,
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    def containers(self, *options):
        """The names that `docker ps` gives, such as with "--all"."""
        return sorted(self.cli("ps", "--format", "{{.Names}}", *options).split())

    def inspect(self, name):
        return json.loads(self.cli("inspect", name))[0]

    def pids(self):
        """Of every process in its containers. This needs no running engine."""
        return pids_in(cgroups_of(self.folder))

    def make_image(self, name, files=None):
        """Busybox, with these texts by path."""
        command = f"CMD {json.dumps(['sh', '-c', IDLE])}"
        self.cli("import", "--change", command, "-", name, input=_root_archive(files or {}))

    def plugin(self, **config):
        """The inside of `plugin "docker"`."""
        return {"config": {"endpoint": self.endpoint, "infra_image": IMAGE, **config}}

    def equip(self, agent, **config):
        """From its next start the agent uses this engine. Returns the agent."""
        agent.config.setdefault("plugin", {})["docker"] = self.plugin(**config)
        return agent

    def start_registry(self, *, has_auth=False):
        """It ends with the engine. With auth it wants USERNAME and PASSWORD."""
        return Registry(self, has_auth)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self._sweeper.stdin.close()
        assert self._sweeper.wait(120) == 0


class Registry:
    def __init__(self, engine, has_auth):
        _require_private_network()
        port = free_port()
        self._engine, self._has_auth, self.address = engine, has_auth, f"127.0.0.1:{port}"
        (folder := engine.folder / f"registry-{port}").mkdir()
        self.log = folder / "log"  # With a line for each request.
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(folder)}},
            "http": {"addr": self.address},
        }
        if has_auth:
            hashed = bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()
            (folder / "users").write_text(f"{USERNAME}:{hashed}\n")
            config["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "users")}}
        (folder / "config.yml").write_text(json.dumps(config))
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [require("docker-registry"), "serve", folder / "config.yml"],
                env=engine.environment,
                stdout=log,
                stderr=log,
            )
        eventually(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)

    def publish(self, name, files=None):
        """Returns the image's whole name. The engine does not keep it."""
        image, engine = f"{self.address}/{name}", self._engine
        engine.make_image(image, {"name": name, **(files or {})})
        if self._has_auth:
            engine.cli("login", "-u", USERNAME, "--password-stdin", self.address, input=PASSWORD.encode())
        engine.cli("push", image)
        engine.cli("rmi", image)
        return image


def _require_private_network():
    own, outer = (Path(f"/proc/{each}/ns/net").readlink() for each in ("thread-self", os.getppid()))
    assert own != outer, "this needs a network namespace of the test's own"


def _root_archive(files):
    busybox = require("busybox")
    texts = {
        "etc/passwd": "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
        "etc/group": "root:x:0:\nnogroup:x:65534:\n",
        "www/index.html": "ok",
        "www/health": "ok",
        **files,
    }
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w", dereference=True) as archive:

        def add(path, content=b"", **details):
            entry = tarfile.TarInfo(path).replace(**{"mode": 0o755, **details})
            entry.size = len(content)
            entry.type = tarfile.SYMTYPE if entry.linkname else entry.type
            entry.type = tarfile.DIRTYPE if path.endswith("/") else entry.type
            archive.addfile(entry, io.BytesIO(content))

        for folder in ("bin/", "etc/", "www/"):
            add(folder)
        add("tmp/", mode=0o1777)
        add("bin/busybox", Path(busybox).read_bytes())
        for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
            add(f"bin/{applet}", linkname="busybox")
        for path, text in texts.items():
            add(path, text.encode())
    return packed.getvalue()
