"""Tokens, variables, locks and identities, when the leader of servers on real etcd dies."""

import os

import pytest

from tests.e2e.test_variables import PATIENT, item, put, write_root_key
from tests.harness import jobs
from tests.harness.acl import ACLS, use_token
from tests.harness.catalog import local_file
from tests.harness.etcd import real_etcd
from tests.harness.identity import inside
from tests.harness.servers import PATIENCE_SECONDS, Servers, insist, rpc_address
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

ROOT = "7f0c8a52-6f0e-4d0b-9a51-3c1f2b7d9e64"
OWN = "nomad/jobs/web"


def answers(status, request, *arguments):
    eventually(lambda: request(*arguments).status == status, PATIENCE_SECONDS)


def test_all_of_them_hold_under_the_next_leader(cluster, tmp_path):
    with real_etcd(tmp_path) as etcd:
        root_key = write_root_key(tmp_path / "root.key", os.urandom(32))
        servers = Servers(cluster, etcd, count=2, root_key_file=root_key, **PATIENT)
        for server in servers.all:
            server.config["acl"] = ACLS
            server.spawn()
        api = servers.all[0].wait_until_it_answers().api

        def is_bootstrapped():  # A request that got a 503 may have done it.
            api.request("POST", "/v1/acl/bootstrap", {"BootstrapSecret": ROOT})
            return api.with_token(ROOT).request("GET", "/v1/jobs").status == 200

        eventually(is_bootstrapped, PATIENCE_SECONDS)
        for server in servers.all:
            use_token(server.wait_until_it_answers(), ROOT)
        invitation = servers.insist("POST", "/v1/acl/identity/client-introduction-token", {"TTL": "1h"})
        client = {"servers": list(map(rpc_address, servers.all))}
        node = cluster.add("node", client=client, acl=ACLS | {"tokens": {"join": invitation.json["JWT"]}})
        use_token(node.start(), ROOT)

        put(node.api, OWN)
        template = {"EmbeddedTmpl": item(OWN), "DestPath": "local/0", "ChangeMode": "noop"}
        identity = {"File": True, "ChangeMode": "restart"}
        task = jobs.task("web", "/bin/sleep", "600", Templates=[template], Identity=identity)
        servers.insist("POST", "/v1/jobs", {"Job": jobs.job(jobs.group(task), name="web")})
        running = inside(cluster, "web")
        token = servers.insist("POST", "/v1/acl/token", {"Type": "management"}).json
        insist(node.api.with_token(token["SecretID"]), "GET", "/v1/agent/self")
        lock = {"Lock": {"ID": "holder", "TTL": "1h"}}
        servers.insist("PUT", "/v1/var/lock?lock-acquire", lock)
        servers.insist("PUT", "/v1/operator/keyring/rotate?full=true")
        for each in servers.insist("GET", "/v1/acl/tokens").json:
            if each["Type"] == "join":
                answers(404, delete_and_read, node.api, each["AccessorID"])

        servers.leader().kill()

        put(node.api, OWN, "later")
        file = local_file(node, running.allocation_id, "0")
        eventually(lambda: file.read_text() == "later", PATIENCE_SECONDS)
        answers(200, running.request, f"/v1/var/{OWN}", running.token())
        answers(403, running.request, "/v1/var/lock", running.token())
        answers(409, node.api.request, "PUT", "/v1/var/lock?lock-acquire", {"Lock": {"TTL": "1h"}})
        insist(node.api, "PUT", "/v1/var/lock?lock-renew", lock)
        holder = node.api.with_token(token["SecretID"])
        answers(200, holder.request, "GET", "/v1/agent/self")
        answers(404, delete_and_read, node.api, token["AccessorID"])
        answers(403, holder.request, "GET", "/v1/agent/self")
        assert inside(cluster, "web") == running


def delete_and_read(api, accessor):
    api.request("DELETE", f"/v1/acl/token/{accessor}")
    return api.request("GET", f"/v1/acl/token/{accessor}")
