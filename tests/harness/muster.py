"""Real Muster agents, and what the operating system says of their tasks."""

import json
import os
import signal
import socket
import subprocess
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import psutil

from tests.harness.api import Api
from tests.harness.bridges import forget_networks
from tests.harness.certificates import Authority, client_context
from tests.harness.cgroups import remove_muster_cgroups
from tests.harness.network import require_no_way_out
from tests.harness.processes import frozen, kill_all, listening_ports, marked_processes
from tests.harness.programs import MUSTER, clean_environment
from tests.harness.waiting import eventually

_PORTS_PER_CLUSTER = 400
_PORTS_PER_AGENT = 100


@dataclass(frozen=True)
class TaskProcess:
    pid: int
    allocation_id: str
    job: str
    task: str
    ports: tuple[int, ...]  # That it listens on.


class Agent:
    def __init__(self, cluster, name, config):
        self.name = name
        self.config = config  # May be changed before the next start.
        self.data = cluster.folder / name
        self.log = cluster.folder / f"{name}.log"
        self.api = Api(config["ports"]["http"])
        self.consul = Api(config["ports"].get("consul", 8500))
        self.environment = dict(cluster.environment)
        self.process = None
        self.program = MUSTER  # May be another release's before the next start.
        self.token = ""  # Which its `cli` sends.
        self.tls_environment = {}  # With which its `cli` trusts it, and shows a certificate.
        self._cluster = cluster

    def use_tls(self, authority=None, **block):
        """From its next start, all its ports have TLS, and `api`, `consul` and `cli` use it. Returns itself.

        Its certificate is from the cluster's authority. `block` overrides keys of the tls block, such as
        `verify_https_client=True` or `consul=False`.
        """
        authority = authority or self._cluster.authority
        role = "server" if "server" in self.config else "client"
        names = (f"{role}.{self.config.get('region', 'global')}.nomad", "localhost")
        cert, key = authority.issue(self.name, {"127.0.0.1", self.api.host}, names)
        files = {"ca_file": authority.file, "cert_file": cert, "key_file": key}
        self.config["tls"] = tls = {"http": True, "rpc": True, "consul": True, **files, **block}
        self.trust(authority.file, *authority.issue(f"{self.name}-cli", (), ("cli.global.nomad",)))
        if not tls["http"]:
            self.api.tls = None
        if not tls["consul"]:
            self.consul.tls = None
        return self

    def trust(self, ca_file, cert_file, key_file):
        """What `api`, `consul` and `cli` use from now on."""
        context = client_context(ca_file, cert_file, key_file)
        self.api, self.consul = replace(self.api, tls=context), replace(self.consul, tls=context)
        files = {"CACERT": ca_file, "CLIENT_CERT": cert_file, "CLIENT_KEY": key_file}
        self.tls_environment = {
            f"{program}_{name}": str(path) for program in ("NOMAD", "CONSUL") for name, path in files.items()
        }

    def command(self):
        path = self.data.with_suffix(".json")
        path.write_text(json.dumps({"name": self.name, "data_dir": str(self.data), **self.config}))
        return [self.program, "agent", "-config", str(path)]

    def start(self):
        self.spawn()
        return self.wait_until_it_answers()

    def spawn(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command(), env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def wait_until_it_answers(self):
        def answers():
            if self.process.poll() is not None:
                raise RuntimeError(f"the agent exited:\n{self.log.read_text()}")
            return self.api.request("GET", "/v1/agent/self").status in (200, 403)

        eventually(answers, timeout=60)
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def frozen(self):
        return frozen(self.process)

    def run(self, job):
        """Submit a job, given as API JSON."""
        return self.api.post("/v1/jobs", {"Job": job})

    def cli(self, *arguments, program=MUSTER, **options):
        if Path(program).name != "muster":  # Of any release.
            require_no_way_out()
        environment = clean_environment(NOMAD_ADDR=self.api.url, CONSUL_HTTP_ADDR=self.consul.url)
        environment |= self.tls_environment
        if self.token:
            environment |= {"NOMAD_TOKEN": self.token, "CONSUL_HTTP_TOKEN": self.token}
        return subprocess.run(
            [program, *map(str, arguments)],
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
            **options,
        )


class Cluster:
    """Up to four agents on loopback, with ports that no other test has."""

    def __init__(self, folder):
        self.folder = folder
        self.agents = []
        self._mark = uuid.uuid4().hex
        self.environment = clean_environment(TEST_CLUSTER=self._mark)  # Tasks inherit it.
        self._guard, self._first_port = _reserve_ports()
        self.tls = None  # Keys of the tls block, after `use_tls`.

    @cached_property
    def authority(self):
        (folder := self.folder / "certificates").mkdir(exist_ok=True)
        return Authority(folder)

    def use_tls(self, **block):
        """Every agent that is added from now on gets `Agent.use_tls(**block)`. Returns itself."""
        self.tls = block
        return self

    def _enrol(self, agent):
        self.agents.append(agent if self.tls is None else agent.use_tls(**self.tls))
        return agent

    def add(self, name, *, server=None, client=None, **settings):
        """`server` and `client` are the settings of each role, or None for off. It is not started yet."""
        first = self._first_port + len(self.agents) * _PORTS_PER_AGENT
        assert len(self.agents) < _PORTS_PER_CLUSTER // _PORTS_PER_AGENT
        config = {
            "ports": {"http": first + 1, "rpc": first + 2, "consul": first + 3, "dns": first + 4},
            **settings,
        }
        if server is not None:
            config["server"] = {"enabled": True, "bootstrap_expect": 1, **server}
        if client is not None:
            config["plugin"] = {"raw_exec": {"config": {"enabled": True}}}
            config["client"] = {
                "enabled": True,
                "network_interface": "lo",
                "cpu_total_compute": 10000,
                "memory_total_mb": 10000,
                "min_dynamic_port": first + 10,
                "max_dynamic_port": first + _PORTS_PER_AGENT - 1,
                "drain_delay": "100ms",
                **client,
            }
        return self._enrol(Agent(self, name, config))

    def start_agent(self, **client):
        """One agent with both roles."""
        agent = self.add("agent", server={}, client=client).start()
        eventually(lambda: agent.api.get("/v1/agent/health"))  # It answers even if its own node is late.
        return agent

    def start_server(self, name="server", **server):
        return self.add(name, server=server).start()

    def start_node(self, server, name="node", **client):
        servers = [f"127.0.0.1:{server.config['ports']['rpc']}"]
        node = self.add(name, client={"servers": servers, **client}).start()
        eventually(lambda: [each for each in server.api.get("/v1/nodes") if each["Name"] == name])
        eventually(lambda: node.api.get("/v1/nodes"))  # It has heard that it was admitted.
        return node

    @property
    def static_port(self):
        """A port that is this test's own, and outside every dynamic range."""
        return self._first_port + 5

    def processes(self):
        """Every live process that this cluster's agents led to, the agents too, with its environment."""
        return marked_processes("TEST_CLUSTER", self._mark)

    def tasks(self, job=None, task=None):
        """The first process of each running task."""
        found = []
        for process, environment in self.processes():
            with suppress(psutil.Error, OSError):
                if "NOMAD_ALLOC_ID" in environment and os.getsid(process.pid) == process.pid:
                    names = (environment[f"NOMAD_{key}"] for key in ("ALLOC_ID", "JOB_ID", "TASK_NAME"))
                    found.append(TaskProcess(process.pid, *names, listening_ports(process.pid)))
        return [each for each in found if job in (None, each.job) and task in (None, each.task)]

    @contextmanager
    def checking_logs(self, *, prints=True):
        """Afterwards it prints the agents' logs, and fails on a traceback in them."""
        try:
            yield
        finally:
            logs = {agent.log.name: agent.log.read_text() for agent in self.agents if agent.log.exists()}
            for name, log in logs.items() if prints else ():
                print(f"--- {name}\n{log}")
        failed = [name for name, log in logs.items() if "Traceback" in log]
        assert not failed, f"there is a traceback in {failed}"

    def close(self):
        for agent in self.agents:
            if agent.process:
                agent.process.kill()
                agent.process.wait()
        kill_all(lambda: [process for process, _ in self.processes()])
        for agent in self.agents:
            forget_networks(agent.data)
            remove_muster_cgroups(agent.data)
        self._guard.close()


def _reserve_ports():
    """Below the system's ephemeral range and Nomad's dynamic one. Holding the first port claims the block."""
    for first in range(10000, 20000, _PORTS_PER_CLUSTER):
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", first)), first
    raise RuntimeError("no block of ports is free")
