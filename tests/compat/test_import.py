"""`muster import` between real Nomad and Consul, both with ACLs, and a Muster with ACLs.

They are shared, so each test keeps to a namespace or a key prefix of its own.
"""

import base64
import json
import subprocess
import time
from urllib.parse import quote

import pytest

from muster.client.settings import Settings
from muster.importer.apply import apply_steps
from muster.importer.choice import PARTS, Choice
from muster.importer.peer import FLAGS
from muster.importer.report import result_to_text
from muster.importer.run import run_import
from tests.compat.import_site import SECRET, open_site
from tests.harness.acl import new_token
from tests.harness.network import free_port
from tests.harness.programs import NOMAD_VERSION, OLD_NOMAD_VERSION, clean_environment
from tests.harness.waiting import eventually

CSI = """
count = 2
volume "data" {
  type            = "csi"
  source          = "pg"
  per_alloc       = true
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
  mount_options { fs_type = "ext4" }
}
"""
MESH = """
network { mode = "bridge" }
service {
  name = "api"
  port = "9001"
  connect {
    sidecar_service {
      proxy {
        upstreams {
          destination_name = "db"
          local_bind_port  = 5432
          datacenter       = "%s"
        }
      }
    }
  }
}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("import"), NOMAD_VERSION) as site:
        yield site


def put_variable(api, namespace, path, value):
    api.put(f"/v1/var/{path}?namespace={namespace}", {"Items": {"value": value}})


def variable(api, namespace, path):
    return api.get(f"/v1/var/{path}?namespace={namespace}")["Items"]["value"]


def move_a_service(site):
    chosen = site.namespace("shop", Description="Büro", Meta={"team": "a"})
    site.nomad.put("/v1/node/pools", {"Name": "gpu", "Description": "With a GPU"})
    put_variable(site.nomad, "shop", "nomad/jobs/web", SECRET)
    service = 'network {\nport "http" {}\n}\nservice {\nname = "web"\nport = "http"\n}'
    site.register("shop", "native", group='service {\nname = "native"\nprovider = "nomad"\n}')
    template = (
        'template {\ndata = "x"\ndestination = "local/x"\nchange_mode = "signal"\nchange_signal = "SIGHUP"\n}'
    )
    text = site.register("shop", "web", group=service, task=template)
    site.nomad.post("/v1/job/web/scale?namespace=shop", {"Count": 3, "Target": {"Group": "main"}})
    site.nomad.delete("/v1/job/web?namespace=shop")
    assert "attr.consul.version" in json.dumps(site.nomad.get("/v1/job/web?namespace=shop"))

    assert set(site.report(*chosen).outcomes.values()) == {"create"}
    assert site.muster.request("GET", "/v1/namespace/shop").status == 404
    assert "Tokens are not copied" in site.run("-apply", *chosen)
    assert site.muster.get("/v1/namespace/shop")["Meta"] == {"team": "a"}
    assert site.muster.get("/v1/node/pool/gpu")["Description"] == "With a GPU"
    assert variable(site.muster, "shop", "nomad/jobs/web") == SECRET
    assert site.muster.get("/v1/job/web/submission?namespace=shop&version=0")["Source"] == text
    assert site.muster.get("/v1/job/web?namespace=shop")["Stop"] is True
    site.muster.put("/v1/system/gc", {})
    assert set(site.report("-apply", *chosen).outcomes.values()) == {"same"}
    assert site.muster.get("/v1/job/web/allocations?namespace=shop") == []

    assert site.agent.cli("job", "start", "-detach", "-namespace=shop", "web").returncode == 0
    eventually(lambda: len(site.cluster.tasks("web")) == 3)
    site.register("shop", "web", group="count = 5")
    before = site.muster.get("/v1/job/web?namespace=shop")["JobModifyIndex"]
    assert site.report("-apply", "-overwrite", *chosen).outcomes["web"] == "started"
    assert site.muster.get("/v1/job/web?namespace=shop")["JobModifyIndex"] == before

    # After the way back, a second attempt must not start what Nomad ran before the first.
    site.muster.delete("/v1/job/web?namespace=shop")
    assert site.report("-apply", *chosen).outcomes["web"] == "update"
    job = site.muster.get("/v1/job/web?namespace=shop")
    assert (job["Stop"], job["TaskGroups"][0]["Count"]) == (True, 5)


def test_a_service_arrives_stopped_starts_with_its_count_and_is_left_alone_while_it_runs(site):
    move_a_service(site)


def test_a_mesh_job_arrives_with_haproxy_for_envoy_unless_it_calls_another_datacenter(site):
    chosen = site.namespace("mesh")
    for name, datacenter in (("near", "dc1"), ("far", "west")):
        site.register("mesh", name, group=MESH % datacenter)
    assert site.nomad.get("/v1/job/near?namespace=mesh")["TaskGroups"][0]["Tasks"][1]["Driver"] == "docker"
    output = " ".join(site.run("-apply", *chosen, code=2).split())
    assert 'upstreams "db": datacenter is not supported' in output
    assert [each["ID"] for each in site.muster.get("/v1/jobs?namespace=mesh")] == ["near"]
    (group,) = site.muster.get("/v1/job/near?namespace=mesh")["TaskGroups"]
    assert [each["Driver"] for each in group["Tasks"]] == ["raw_exec", "haproxy"]
    assert site.report(*chosen, "-job=near").outcomes["near"] == "same"


def test_jobs_that_launch_others_launch_nothing_until_they_are_started(site):
    chosen = site.namespace("launch")
    site.register("launch", "often", 'type = "batch"\nperiodic { crons = ["*/1 * * * * * *"] }')
    site.register("launch", "asked", 'type = "batch"\nparameterized {}')
    site.register("launch", "everywhere", 'type = "system"')
    site.nomad.post("/v1/job/asked/dispatch?namespace=launch", {})
    site.nomad.delete("/v1/job/often?namespace=launch")
    assert "of other jobs" in site.run("-apply", *chosen)

    def jobs():
        return {each["ID"] for each in site.muster.get("/v1/jobs?namespace=launch")}

    assert site.muster.request("POST", "/v1/job/asked/dispatch?namespace=launch", {}).status == 400
    time.sleep(1.5)
    assert jobs() == {"often", "asked", "everywhere"}
    assert site.muster.get("/v1/allocations?namespace=launch") == []
    for name in ("often", "asked"):
        assert site.agent.cli("job", "start", "-detach", "-namespace=launch", name).returncode == 0
    site.muster.post("/v1/job/asked/dispatch?namespace=launch", {})
    eventually(lambda: any(each.startswith("often/") for each in jobs()))
    site.muster.delete("/v1/job/often?namespace=launch")


def test_the_report_names_what_stands_in_the_way_and_a_csi_volume_can_be_mapped(site):
    chosen = site.namespace("hard")
    site.register("hard", "db", group=CSI)
    site.register("hard", "acts", task='action "hi" { command = "/bin/true" }')
    rule = 'constraint {\nattribute = "${attr.consul.sku}"\nvalue = "oss"\n}'
    network = 'network {\nport "a" { host_network = "vpn" }\n}'
    site.register("hard", "far", f'datacenters = ["moon"]\n{rule}', network)

    alone = site.report(*chosen, code=2, muster="", muster_consul="")
    assert [alone.outcomes[name] for name in ("db", "acts", "far")] == ["refused", "refused", "create"]
    assert alone.items["acts"]["Problems"] == ['group "main", task "main": action is not supported yet']
    assert "-volume pg=HOST_VOLUME" in alone.items["db"]["Notes"][0]

    report = site.report(*chosen, "-volume=pg=other", code=2)
    assert report.items["far"]["Lacks"] == [
        'no node is in the datacenter "moon"',
        'group "main": no node meets the constraint ${attr.consul.sku} = oss',
        'group "main": no node has the host network "vpn" for port "a"',
    ]
    assert report.items["db"]["Lacks"] == [
        f'group "main": no node has the writable host volume "other[{slot}]"' for slot in (0, 1)
    ]

    site.run("-apply", *chosen, "-job=db", "-volume=pg=disk")
    assert [each["ID"] for each in site.muster.get("/v1/jobs?namespace=hard")] == ["db"]
    assert site.agent.cli("job", "start", "-detach", "-namespace=hard", "db").returncode == 0
    eventually(lambda: len(site.cluster.tasks("db")) == 2)


def test_keys_keep_their_bytes_and_flags_and_the_sources_are_not_written(site):
    values = {
        "kv/bytes": bytes(range(256)),
        "kv/": b"",
        "kv/a b?#%é": SECRET.encode(),
        "kv/big": b"x" * 524288,
    }
    values |= {"kv/vault": b"beside", "kv/vaulted/x": b"1"}
    for key, value in values.items():
        site.consul.put(f"/v1/kv/{quote(key)}?flags={2**64 - 1}", value)
    for key in ("core/keyring", "core/seal-config", "logical/1/x"):
        site.consul.put(f"/v1/kv/kv/vault/{key}", b"sealed")
    session = site.consul.put("/v1/session/create", {})["ID"]
    site.consul.put(f"/v1/kv/kv/leader?acquire={session}", b"me")
    chosen = site.namespace("quiet")[0]
    site.register("quiet", "idle")
    put_variable(site.nomad, "quiet", "a", "b")

    def indexes():
        # Consul also writes its nodes' coordinates, so its log's own index moves by itself.
        routes = (
            "kv/?recurse",
            "session/list",
            "acl/policies",
            "acl/roles",
            "acl/tokens",
            "catalog/services",
        )
        tables = [site.consul.request("GET", f"/v1/{each}").headers["X-Consul-Index"] for each in routes]
        return site.nomad.get("/v1/agent/self")["stats"]["raft"]["last_log_index"], tables

    before = indexes()
    assert 'Vault\'s storage under "kv/vault/", 3 keys' in site.run("-apply", chosen, "-kv-prefix=kv/")
    assert indexes() == before
    copied = site.agent.consul.get("/v1/kv/kv/?recurse")
    assert {each["Key"]: base64.b64decode(each["Value"] or "") for each in copied} == values
    assert {each["Flags"] for each in copied} == {2**64 - 1}


def test_a_second_run_follows_the_source_and_spares_what_was_changed_in_muster(site):
    chosen = (site.namespace("again")[0], "-kv-prefix=again/", "-skip=pools")
    names = ("same", "there", "here", "both")

    def write(nomad, consul, name, value):
        put_variable(nomad, "again", f"v-{name}", value)
        consul.put(f"/v1/kv/again/{name}", value.encode())
        rules = f'# {value}\nnode {{ policy = "read" }}'
        nomad.post(f"/v1/acl/policy/p-{name}", {"Name": f"p-{name}", "Rules": rules})

    def values(name):
        key = site.agent.consul.request("GET", f"/v1/kv/again/{name}?raw").text
        policy = site.muster.get(f"/v1/acl/policy/p-{name}")["Rules"].split()[1]
        return {variable(site.muster, "again", f"v-{name}"), key, policy}

    for name in names:
        write(site.nomad, site.consul, name, "first")
    site.register("again", "job")
    site.run("-apply", *chosen)
    site.register("again", "job", group="count = 4")
    for name in ("there", "both"):
        write(site.nomad, site.consul, name, "source")
    for name in ("here", "both"):
        write(site.muster, site.agent.consul, name, "s3cr3t")

    outcomes = site.report("-apply", *chosen, code=2).outcomes
    for start in ("v-", "again/", "p-"):
        assert [outcomes[start + name] for name in names] == ["same", "update", "kept", "conflict"]
    assert [values(name) for name in names] == [{"first"}, {"source"}, {"s3cr3t"}, {"s3cr3t"}]
    job = site.muster.get("/v1/job/job?namespace=again")
    assert (job["Stop"], job["TaskGroups"][0]["Count"]) == (True, 4)
    site.run("-apply", "-overwrite", *chosen)
    assert [values(name) for name in names] == [{"first"}, {"source"}, {"first"}, {"source"}]


def test_policies_and_roles_of_both_kinds_grant_what_they_did(site):
    binding = {"Namespace": "default", "JobID": "web", "Group": "main", "Task": ""}
    site.nomad.post(
        "/v1/acl/policy/bound", {"Name": "bound", "Rules": 'agent { policy = "read" }', "JobACL": binding}
    )
    site.nomad.post("/v1/acl/policy/ops", {"Name": "ops", "Rules": 'node { policy = "read" }'})
    site.nomad.post("/v1/acl/role", {"Name": "operators", "Policies": [{"Name": "ops"}]})
    policy = site.consul.put(
        "/v1/acl/policy", {"Name": "ops", "Rules": 'key_prefix "ops/" { policy = "write" }'}
    )
    identities = [{"ServiceName": "web"}, {"ServiceName": "far", "Datacenters": ["dc9"]}]
    role = site.consul.put(
        "/v1/acl/role", {"Name": "keepers", "Policies": [{"Name": "ops"}], "ServiceIdentities": identities}
    )
    try:
        clash = site.report("-apply", "-only=acl", code=2)
        assert (clash.outcomes["ops"], clash.outcomes["keepers"]) == ("refused", "refused")
        assert site.report("-apply", "-only=acl", code=2, nomad="").outcomes["keepers"] == "refused"
        site.run("-apply", "-only=acl", "-consul-acl-prefix=c-")
        assert set(site.report("-only=acl", "-consul-acl-prefix=c-").outcomes.values()) == {"same"}
    finally:
        site.consul.delete(f"/v1/acl/role/{role['ID']}")
        site.consul.delete(f"/v1/acl/policy/{policy['ID']}")
    assert site.muster.get("/v1/acl/policy/bound")["JobACL"] == binding
    assert site.agent.consul.get("/v1/acl/role/name/c-keepers")["ServiceIdentities"] == identities[:1]
    for name, expected in (("operators", [200, 403]), ("c-keepers", [403, 200])):
        secret = site.muster.post("/v1/acl/token", {"Type": "client", "Roles": [{"Name": name}]})["SecretID"]
        nodes = site.muster.with_token(secret).request("GET", "/v1/nodes")
        key = site.agent.consul.with_token(secret).request("PUT", "/v1/kv/ops/a", b"1")
        assert [nodes.status, key.status] == expected


def test_a_wrong_address_or_a_weak_token_stops_it_before_any_write(site):
    site.namespace("weak")
    put_variable(site.nomad, "weak", "hidden/a", SECRET)
    site.consul.put("/v1/kv/weak/hidden", SECRET.encode())
    reads = 'namespace "*" {\npolicy = "read"\nvariables {\npath "*" { capabilities = ["read"] }\n%s}\n}\n'
    reads += 'node_pool "*" { policy = "read" }\n'
    keys = 'acl = "read"\nkey_prefix "" { policy = "read" }\n'
    urls = site.flags
    cases = [
        ({"consul": f"127.0.0.1:{free_port()}"}, "Consul (-consul): no agent answers"),
        ({"nomad": urls["muster"], "muster": urls["nomad"]}, "are they swapped"),
        ({"muster_consul": urls["consul"]}, "is not Muster"),
        ({"nomad": urls["consul"]}, "is not Nomad"),
        ({"consul": urls["nomad"]}, "is not Consul"),
        ({"nomad_token": ""}, "needs -nomad-token"),
        ({"consul_token": ""}, "needs -consul-token"),
        ({"muster_token": new_token(site.muster, reads % "")["SecretID"]}, "management token"),
        (
            {"nomad_token": site.token(reads % "" + 'namespace "weak" { policy = "deny" }')},
            'namespace "weak"',
        ),
        ({"nomad_token": site.token(reads % 'path "hidden/*" { capabilities = ["deny"] }\n')}, '"hidden/*"'),
        (
            {
                "consul_token": site.ward.consul_token(keys + 'key "weak/hidden" { policy = "deny" }')[
                    "SecretID"
                ]
            },
            "may not read every key",
        ),
    ]
    for changed, message in cases:
        output = site.run("-apply", "-skip=acl", code=1, **changed)
        assert message in output
        assert "Nothing was written" in output
    assert site.muster.request("GET", "/v1/namespace/weak").status == 404

    narrow = site.token((reads % "").replace('"*"', '"weak"', 1))
    enough = {"nomad_token": narrow, "consul_token": site.ward.consul_token(keys)["SecretID"]}
    assert 'in the namespace "*"' in site.run("-skip=acl", code=1, **enough)
    site.run("-apply", "-skip=acl,intentions", "-namespace=weak", **enough)
    assert site.agent.consul.request("GET", "/v1/kv/weak/hidden?raw").text == SECRET
    assert variable(site.muster, "weak", "hidden/a") == SECRET


def test_an_import_that_is_killed_is_finished_by_the_next(site):
    def write_all(value):
        for start in range(0, 900, 60):
            keys = ({"Verb": "set", "Key": f"many/{start + each}", "Value": value} for each in range(60))
            site.consul.put("/v1/txn", [{"KV": each} for each in keys])

    def copied():
        return [each["Value"] for each in site.agent.consul.request("GET", "/v1/kv/many/?recurse").json or ()]

    write_all("YQ==")
    chosen = ("-apply", "-only=kv", "-kv-prefix=many/")
    with subprocess.Popen(
        site.command(*chosen), env=clean_environment(), stdout=subprocess.DEVNULL
    ) as process:
        eventually(copied, timeout=60, interval=0.01)
        process.kill()
    site.agent.consul.put("/v1/kv/after-the-kill", b"1")  # Waits for its last write to be durable.
    site.run(*chosen)
    assert copied() == ["YQ=="] * 900
    write_all("Yg==")
    assert set(site.report(*chosen[1:]).outcomes.values()) == {"update"}


def test_what_changes_in_muster_between_the_plan_and_the_write_is_spared(site, monkeypatch):
    site.namespace("race")
    choice = Choice(parts=frozenset(PARTS) - {"acl"}, namespaces=("race",), key_prefixes=("race/",))
    clusters = {
        flag: Settings(address=site.flags[flag], token=site.flags[f"{flag.partition('-')[0]}-token"])
        for flag in FLAGS
    }

    def write_source(count):
        site.register("race", "job", 'datacenters = ["nowhere"]', f"count = {count}")
        put_variable(site.nomad, "race", "v", str(count))
        for key in ("a", "b"):
            site.consul.put(f"/v1/kv/race/{key}", str(count).encode())

    def interfere_and_apply(*arguments):
        job = site.muster.get("/v1/job/job?namespace=race")
        site.muster.post("/v1/jobs", {"Job": job | {"Stop": False}})
        put_variable(site.muster, "race", "v", SECRET)
        site.agent.consul.put("/v1/kv/race/a", b"mine")
        apply_steps(*arguments)

    write_source(1)
    run_import(clusters, choice, applies=True)
    write_source(2)
    monkeypatch.setattr("muster.importer.run.apply_steps", interfere_and_apply)
    result = run_import(clusters, choice, applies=True)
    assert {each.item.name.name for each in result.steps if each.outcome == "failed"} == {
        "job",
        "v",
        "race/a",
    }
    assert "s3cr3t" not in result_to_text(result)
    assert site.muster.get("/v1/job/job?namespace=race")["Stop"] is False
    assert variable(site.muster, "race", "v") == SECRET
    assert [site.agent.consul.request("GET", f"/v1/kv/race/{key}?raw").text for key in "ab"] == ["mine", "2"]


def test_each_cluster_has_its_own_tls_settings(site):
    agent = site.cluster.add("secure", server={}).use_tls(verify_https_client=True).start()
    eventually(lambda: agent.api.get("/v1/agent/health"))
    chosen = site.namespace("secure")
    target = {"muster": agent.api.url, "muster_consul": agent.consul.url, "muster_token": ""}
    files = {"ca_cert": "CACERT", "client_cert": "CLIENT_CERT", "client_key": "CLIENT_KEY"}

    def tls(cluster):
        return {f"{cluster}_{flag}": agent.tls_environment[f"NOMAD_{name}"] for flag, name in files.items()}

    assert "IMPORT_MUSTER_CACERT" in site.run(*chosen, code=1, **target, **tls("nomad"))
    mixed = target | {"muster_consul": site.agent.consul.url}
    assert "two different clusters" in site.run(*chosen, code=1, **mixed, **tls("muster"))
    site.run("-apply", *chosen, **target, **tls("muster"))
    assert agent.api.get("/v1/namespace/secure")["Name"] == "secure"


@pytest.mark.slow
def test_the_older_nomad_is_read_alike(tmp_path):
    with open_site(tmp_path, OLD_NOMAD_VERSION) as site:
        move_a_service(site)
        chosen = site.namespace("old")
        site.register("old", "db", group=CSI)
        site.run("-apply", *chosen, "-volume=pg=disk")
        site.token('node { policy = "read" }')
        assert set(site.report("-apply", "-only=acl").outcomes.values()) == {"create"}
