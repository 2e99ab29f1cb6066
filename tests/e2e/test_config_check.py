"""An agent runs on what `muster config check` wrote."""

import pytest

from tests.harness.programs import MUSTER
from tests.harness.waiting import eventually

CONSUL = """
datacenter = "dc2"
server     = true
ports {{ http = {consul}, dns = {dns} }}
node_meta {{ zone = "a" }}
service {{ name = "db", port = 5432, tags = ["${{a}} \\"b\\""] }}
"""
NOMAD = """
name     = "moved"
data_dir = "/nowhere/nomad"
ports {{ http = {http}, rpc = {rpc}, serf = 4648 }}
server {{ enabled = true, bootstrap_expect = 1 }}
client {{ enabled = true, network_interface = "lo", options {{ "driver.allowlist" = "raw_exec" }} }}
"""


@pytest.mark.lengthy
def test_an_agent_starts_from_the_written_file(cluster, tmp_path):
    agent = cluster.add("agent", server={}, client={})
    first, second, out = (tmp_path / name for name in ("a.hcl", "b.hcl", "out.hcl"))
    first.write_text(NOMAD.format(**agent.config["ports"]))
    second.write_text(CONSUL.format(**agent.config["ports"]))
    result = agent.cli("config", "check", first, second, "-set", f"data_dir={agent.data}", "-out", out)
    assert result.returncode == 0, result.stdout + result.stderr

    agent.command = lambda: [MUSTER, "agent", "-config", str(out)]
    agent.start()

    (entry,) = eventually(lambda: agent.consul.get("/v1/catalog/service/db"))
    assert (entry["Node"], entry["Datacenter"], entry["NodeMeta"]["zone"]) == ("moved", "dc2", "a")
    assert entry["ServiceTags"] == ['${a} "b"']
