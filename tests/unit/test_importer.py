"""The import's decisions. tests/compat/test_import.py runs it against the real programs."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from muster.cli.main import main
from muster.importer.access import policy_item
from muster.importer.from_consul import vault_prefixes
from muster.importer.item import Held, ImportStoppedError, Item, Name, Receipt
from muster.importer.jobs import job_item, without_secrets
from muster.importer.plan import decide
from muster.importer.volumes import VolumeMap

COPIED = Receipt("Nomad", source_index=5, muster_index=9)


@pytest.mark.parametrize(
    ("kind", "source_index", "held", "receipt", "plain", "overwriting"),
    [
        ("variable", 5, None, None, "create", "create"),
        ("variable", 5, Held(9, "new"), None, "same", "same"),
        ("variable", 5, Held(9, "other"), None, "conflict", "update"),
        ("variable", 6, Held(9, "old"), COPIED, "update", "update"),
        ("variable", 5, Held(10, "mine"), COPIED, "kept", "update"),
        ("variable", 6, Held(10, "mine"), COPIED, "conflict", "update"),
        ("variable", 5, None, COPIED, "kept", "create"),
        ("variable", 6, None, COPIED, "conflict", "create"),
        ("pool", 5, Held(2, "", is_blank=True), None, "update", "update"),
        ("pool", 5, Held(10, "", is_blank=True), COPIED, "kept", "update"),
        ("policy", 5, Held(9, "old"), COPIED._replace(origin="Consul"), "refused", "refused"),
        ("job", 5, None, COPIED, "create", "create"),
        ("job", 6, Held(10, "old", is_in_use=True, earlier_indexes=(9,)), COPIED, "started", "started"),
        ("job", 6, Held(11, "old", was_started=True, earlier_indexes=(10, 9)), COPIED, "update", "update"),
        ("job", 6, Held(12, "mine", was_started=True, earlier_indexes=(11,)), COPIED, "conflict", "update"),
        ("key", 6, Held(10, "leader", is_in_use=True), COPIED, "skipped", "skipped"),
    ],
)
def test_what_becomes_of_a_record(kind, source_index, held, receipt, plain, overwriting):
    def outcome(overwrites):
        item = Item(name=Name(kind, "a"), origin="Nomad", index=source_index, content="new")
        return decide(item, held, receipt, overwrites=overwrites)

    assert (outcome(False), outcome(True)) == (plain, overwriting)


def stored(namespace="shop", services=(), **volume):
    task = {"Name": "t", "Driver": "exec", "Config": {"command": "x"}}
    volumes = {"v": {"Name": "v", "Type": "csi", "Source": "data", **volume}}
    group = {"Name": "g", "Tasks": [task], "Volumes": volumes, "Services": list(services)}
    stamps = {"JobModifyIndex": 1, "Stop": False, "Status": "running"}
    return {"ID": "db", "Namespace": namespace, "TaskGroups": [group], **stamps}


def test_a_mapped_volume_gives_no_more_than_it_did():
    volumes = VolumeMap({"data": "disk"})
    item = job_item(stored(AccessMode="multi-node-reader-only"), volumes)
    assert item.content.task_groups[0].volumes["v"].read_only
    assert "attachment_mode" in job_item(stored(AttachmentMode="block-device"), volumes).problems[0]


def test_two_csi_volumes_never_share_a_host_volume():
    volumes = VolumeMap({"data": "disk", "blog:data": "other"})
    items = [job_item(stored(namespace), volumes) for namespace in ("shop", "blog")]
    assert [each.content.task_groups[0].volumes["v"].source for each in items] == ["disk", "other"]
    with pytest.raises(ImportStoppedError, match="shop:data and wiki:data"):
        job_item(stored("wiki"), volumes)


@pytest.mark.parametrize(
    ("provider", "problems"),
    [("nomad", []), ("consul", ['group "g", service "s": namespace is not supported yet'])],
)
def test_only_a_namespace_of_consul_keeps_a_service_from_moving(provider, problems):
    service = {"Name": "s", "Provider": provider, "Namespace": "shop"}
    assert job_item(stored(services=[service], Type="host"), VolumeMap({})).problems == problems


@pytest.mark.parametrize(
    ("origin", "rules", "problem", "note"),
    [
        ("Nomad", 'node { policy = "read" }\nacl = "write"', "rules for acl would be read as Consul's", ""),
        ("Consul", 'namespace "a" { policy = "write" }', "rules for namespace would be read as Nomad's", ""),
        ("Consul", 'acl = "write"\nnode "a" { policy = "read" }', "", "make a management token"),
        ("Consul", 'acl = "read"', "", ""),
    ],
)
def test_a_policy_gains_no_rights_unseen(origin, rules, problem, note):
    item = policy_item(origin, {"Name": "p", "Rules": rules, "ModifyIndex": 1})
    for expected, said in ((problem, item.problems), (note, item.notes)):
        assert [expected in each for each in said] == [True] * bool(expected)


def test_a_message_loses_the_secrets_of_an_address():
    message = 'cannot fetch "ftp://me:p@ss@host/a?key=1". Did you mean "x"?'
    assert without_secrets(message) == 'cannot fetch "ftp://<hidden>@host/a?<hidden>". Did you mean "x"?'


def test_vault_is_known_by_its_keys_and_not_by_its_name():
    assert vault_prefixes({"vault/config", "app/core/keyring", "hardcore/keyring", "hardcore/master"}) == ()
    assert vault_prefixes({"a/b/core/keyring", "a/b/core/seal-config"}) == ("a/b/",)
    assert "logical/" in vault_prefixes({"core/keyring", "core/seal-config"})


@contextmanager
def answering(routes, name="other"):
    """Gives its address, and the headers that it has seen."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(str(self.headers))
            route = self.path.removeprefix("/v1/").partition("?")[0]
            self.send_response_only(200 if route in routes else 404)
            self.send_header("Server", name)
            self.end_headers()
            self.wfile.write(json.dumps(routes.get(route)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def test_no_token_is_sent_before_every_address_is_known_to_be_right(capsys):
    with answering({"regions": ["global"]}) as (address, seen):
        flags = [
            f"-{name}{rest}" for name in ("nomad", "muster") for rest in (f"={address}", "-token=s3cr3t")
        ]
        assert main(["import", "-apply", *flags]) == 1
    assert "the same cluster" in capsys.readouterr().err
    assert len(seen) == 2
    assert "s3cr3t" not in "".join(seen)


def test_the_consul_port_of_another_muster_is_shown_no_token(capsys):
    with (
        answering({"regions": ["global"]}) as (nomad, _),
        answering({"regions": ["global"], "status/peers": ["a"]}, "muster") as (muster, _),
        answering({"catalog/datacenters": ["dc1"], "status/peers": ["b"]}, "muster") as (other, seen),
    ):
        flags = [f"-nomad={nomad}", f"-muster={muster}", f"-muster-consul={other}", "-muster-token=s3cr3t"]
        assert main(["import", *flags]) == 1
    assert "two different clusters" in capsys.readouterr().err
    assert "s3cr3t" not in "".join(seen)


@pytest.mark.parametrize(
    ("routes", "message"),
    [({}, "gives no list for /v1/jobs"), ({"acl/policies": [], "jobs": []}, "it is no ACL token")],
)
def test_a_list_that_may_be_short_is_not_taken_for_the_whole(capsys, routes, message):
    with answering({"regions": ["global"], **routes}) as (address, _):
        assert main(["import", f"-nomad={address}", "-nomad-token=s3cr3t", "-only=jobs"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "name a source"),
        ("-nomad=127.0.0.1:1 -apply", "name the target"),
        ("-consul=127.0.0.1:1 -muster=127.0.0.1:1", "-muster-consul"),
        ("-consul=127.0.0.1:1 -job=web", "-job needs -nomad"),
        ("-nomad=127.0.0.1:1 -only=job", 'Did you mean "jobs"?'),
        ("-nomad=127.0.0.1:1 -volume=data=", "host volume"),
    ],
)
def test_a_mistake_in_the_flags_is_named(capsys, flags, message):
    assert main(["import", *flags.split()]) == 1
    assert message in capsys.readouterr().err
