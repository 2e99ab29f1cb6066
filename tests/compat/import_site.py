"""Real Nomad and Consul, both with ACLs, and a Muster with ACLs to import into."""

import json
import subprocess
from contextlib import closing, contextmanager
from types import SimpleNamespace

from tests.harness.acl import new_token, start_closed
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.patient import CONSUL_ROOT_TOKEN, open_ward
from tests.harness.programs import MUSTER, NOMAD_VERSION, clean_environment

SECRET = "s3cr3t-välue"
JOB = """
job "%s" {
  %s
  group "main" {
    %s
    task "main" {
      driver = "%s"
      config {
        command = "/bin/sleep"
        args    = ["600"]
      }
      env { PASSWORD = "s3cr3t-välue" }
      resources {
        cpu    = 20
        memory = 20
      }
      %s
    }
  }
}
"""


class Site:
    def __init__(self, ward, nomad, agent, cluster):
        self.ward, self.agent, self.cluster = ward, agent, cluster
        self.nomad, self.consul, self.muster = nomad.api, ward.consul and ward.consul.api, agent.api
        self.flags = {"nomad": nomad.api.url, "nomad-token": nomad.api.headers["X-Nomad-Token"]}
        self.flags |= {"muster": agent.api.url, "muster-token": agent.token}
        if ward.consul:
            self.flags |= {"consul": self.consul.url, "consul-token": CONSUL_ROOT_TOKEN}
            self.flags |= {"muster-consul": agent.consul.url}

    def command(self, *arguments, **changed):
        flags = self.flags | {name.replace("_", "-"): value for name, value in changed.items()}
        return [MUSTER, "import", *(f"-{name}={value}" for name, value in flags.items() if value), *arguments]

    def run(self, *arguments, code=0, **changed):
        # The shell's own variables could mean either side, so they must count for nothing.
        environment = clean_environment(
            NOMAD_TOKEN="stray", CONSUL_HTTP_TOKEN="stray", NOMAD_NAMESPACE="stray"
        )
        command = self.command(*arguments, **changed)
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        output = done.stdout + done.stderr
        assert done.returncode == code, output
        secrets = [value for name, value in self.flags.items() if name.endswith("token")]
        assert [each for each in ("s3cr3t", "czNjcjN0", "Traceback", *secrets) if each in output] == []
        return output

    def report(self, *arguments, **options):
        items = json.loads(self.run("-json", *arguments, **options))["Items"]
        by_name = {each["Name"]: each for each in items}
        return SimpleNamespace(
            items=by_name, outcomes={name: each["Outcome"] for name, each in by_name.items()}
        )

    def namespace(self, name, **fields):
        self.nomad.post("/v1/namespace", {"Name": name, **fields})
        return f"-namespace={name}", "-skip=acl,kv"

    def register(self, namespace, name, job="", group="", task="", driver="raw_exec"):
        text = JOB % (name, job, group, driver, task)
        parsed = self.nomad.post("/v1/jobs/parse", {"JobHCL": text, "Canonicalize": True})
        body = {"Job": parsed | {"Namespace": namespace}, "Submission": {"Source": text, "Format": "hcl2"}}
        self.nomad.post(f"/v1/jobs?namespace={namespace}", body)
        return text

    def token(self, rules):
        return new_token(self.nomad, rules)["SecretID"]


@contextmanager
def open_site(folder, version):
    with (
        private_network(),
        open_ward(folder, version=version, acl=True) as ward,
        closing(Cluster(folder)) as cluster,
    ):
        if version == NOMAD_VERSION:
            ward.start_consul("127.0.0.2")
            ward.consul_token()
        # It has no client, and no scheduler either, so nothing but a test moves its index.
        nomad = ward.start_nomad_server("127.0.0.3", region="old", server={"num_schedulers": 0})
        volumes = {name: {"path": str(folder)} for name in ("disk[0]", "disk[1]")}
        yield Site(ward, nomad, start_closed(cluster, client={"host_volume": volumes}), cluster)
