"""One machine with real Nomad, real Consul and Muster under one node name, all with ACLs."""

import json
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.harness.consul_bridge import BRIDGE_POLICY
from tests.harness.muster import Agent, Cluster
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.patient import CONSUL_ROOT_TOKEN, open_ward
from tests.harness.processes import high_priority, listening_ports, processes_in
from tests.harness.programs import MUSTER, clean_environment, require, require_nomad
from tests.harness.waiting import eventually

NAME = "peer"  # As the harness names Nomad's node.
SERVICES = ("front", "back")
_HERE = Path(__file__).parent
_PORT_SHIFT = 1000
_ANONYMOUS = "00000000-0000-0000-0000-000000000002"
_READ_NAMES = 'service_prefix "" { policy = "read" }\nnode_prefix "" { policy = "read" }\n'
_READ_KEYS = 'key_prefix "shop/" { policy = "read" }\n'


class TranslatedAgent(Agent):
    """It runs on the file that `config check` wrote, and on nothing else."""

    def command(self):
        return [MUSTER, "agent", "-config", str(self.data.with_suffix(".hcl"))]


class Machine:
    def __init__(self, ward, nomad, cluster):
        self.folder, self.ward, self.cluster = ward.folder, ward, cluster
        self.consul, self.nomad_api = ward.consul.api, nomad.api
        self.data = {"nomad": self.folder / "nomad/data", "muster": self.folder / "nomad/muster"}
        self.agent = None

    def nomad(self, *arguments):
        return _run(require_nomad(), arguments, self._environment(self.nomad_api, self.consul))

    def muster(self, *arguments, **options):
        environment = self._environment(self.agent.api, self.agent.consul) if self.agent else {}
        return _run(MUSTER, arguments, environment, **options)

    def doctor(self, side):
        apis = (self.nomad_api, self.consul) if side == "nomad" else (self.agent.api, self.agent.consul)
        return json.loads(_run(MUSTER, ["doctor", "-json"], self._environment(*apis)))

    def open_shop(self):
        """On Nomad."""
        self.consul.put("/v1/kv/shop/motto", b"fresh")
        for name in SERVICES:
            self.nomad_api.put(f"/v1/var/nomad/jobs/{name}", {"Items": {"secret": f"{name}-secret"}})
            self.run_on_nomad(name)

    def run_on_nomad(self, name):
        path = self.folder / f"{name}.nomad.hcl"
        path.write_text((_HERE / "shop.nomad.hcl").read_text().replace("NAME", name))
        variables = (f"-var=python={sys.executable}", f"-var=program={_HERE / 'shop.py'}")
        self.nomad("job", "run", "-detach", *variables, path)

    def write_config(self, *flags):
        (token := self.folder / "bridge.token").write_text(self.ward.consul_token(BRIDGE_POLICY)["SecretID"])
        theirs = (self.folder / "nomad/nomad.hcl", self.ward.consul.data.with_suffix(".json"))
        out = self.data["muster"].with_suffix(".hcl")
        bridge = f"consul.bridge.token_file={token}"
        self.muster("config", "check", "-beside", "-set", bridge, *flags, "-out", out, *theirs)

    def start_muster(self):
        ports = {"http": self.nomad_api.port + _PORT_SHIFT, "consul": self.consul.port + _PORT_SHIFT}
        self.agent = agent = TranslatedAgent(self.cluster, "nomad/muster", {"ports": ports})
        self.cluster.agents.append(agent)
        agent.start()
        secret = json.loads(self.muster("acl", "bootstrap", "-json"))["SecretID"]
        agent.api, agent.consul = agent.api.with_token(secret), agent.consul.with_token(secret)
        self.muster("acl", "policy", "apply", "anonymous", "-", input=_READ_NAMES)
        self.muster("acl", "policy", "apply", "-namespace", "default", "keys", "-", input=_READ_KEYS)

    def run_import(self, *flags):
        environment = {"IMPORT_MUSTER_CONSUL_ADDR": self.agent.consul.url}
        for name, api in {"NOMAD": self.nomad_api, "CONSUL": self.consul, "MUSTER": self.agent.api}.items():
            environment |= {f"IMPORT_{name}_ADDR": api.url, f"IMPORT_{name}_TOKEN": _token(api)}
        return _run(MUSTER, ["import", *flags], environment)

    def processes(self):
        """The pid and port of each of the app's processes that listens, by service and orchestrator."""
        found = {}
        for side, folder in self.data.items():
            for process in processes_in(folder):
                with suppress(psutil.Error, OSError):
                    if str(_HERE / "shop.py") in process.cmdline():
                        for port in listening_ports(process.pid):
                            key = (process.environ()["NOMAD_JOB_ID"], side)
                            assert key not in found, f"{key} runs twice"
                            found[key] = (process.pid, port)
        return found

    def complaints(self):
        """What the app's processes have said of the requests that they failed."""
        return {
            line for log in self.folder.glob("nomad/*/alloc/*/alloc/logs/*.stderr.0") for line in log.open()
        }

    @staticmethod
    def _environment(nomad, consul):
        addresses = {"NOMAD_ADDR": nomad.url, "CONSUL_HTTP_ADDR": consul.url}
        return addresses | {"NOMAD_TOKEN": _token(nomad), "CONSUL_HTTP_TOKEN": _token(consul)}


def _token(api):
    return next(iter(api.headers.values()), "")


def _run(program, arguments, environment, **options):
    command, environment = [program, *map(str, arguments)], clean_environment(**environment)
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180, **options)
    assert result.returncode == 0, f"{command}:\n{result.stdout}{result.stderr}"
    return result.stdout


@contextmanager
def machine_with_nomad(folder):
    """Its processes go ahead of other tests', since those that follow a catalog have 2 s to do so."""
    require("traefik")
    with ExitStack() as stack:
        stack.enter_context(private_network())
        stack.enter_context(high_priority())
        ward = stack.enter_context(open_ward(folder, acl=True))
        consul = ward.start_consul("127.0.0.1", node_name=NAME, ports={"dns": 8600})
        token = ward.consul_token()["SecretID"]
        consul.api.put("/v1/agent/token/agent", {"Token": CONSUL_ROOT_TOKEN})
        # This Consul takes no workload identities, so Nomad's templates ask it without a token, as DNS does.
        policy = consul.api.put("/v1/acl/policy", {"Name": "shop", "Rules": _READ_NAMES + _READ_KEYS})
        consul.api.put(f"/v1/acl/token/{_ANONYMOUS}", {"Policies": [{"ID": policy["ID"]}]})

        def with_consul(text):
            return text.replace("auto_advertise   = false", f'token = "{token}"')

        nomad = stack.enter_context(real_nomad(folder / "nomad", has_acls=True, edit_config=with_consul))
        eventually(lambda: {"nomad", "nomad-client"} <= set(consul.api.get("/v1/catalog/services")))
        machine = Machine(ward, nomad, stack.enter_context(closing(Cluster(folder))))
        try:
            yield machine
        finally:
            print(*machine.complaints(), machine.agent.log.read_text() if machine.agent else "", sep="\n")
