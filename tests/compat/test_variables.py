"""Variables and the keyring beside real Nomad's, and the real CLI against Muster over TLS. ACLs are on."""

import json
import re
from contextlib import closing
from urllib.parse import quote

import pytest

from muster.model.variable_query import (
    OpenVariable,
    VariableExistsQuery,
    VariableFacts,
    VariableListQuery,
    VariableQuery,
)
from muster.template.parser import parse_template
from muster.template.render import render
from tests.compat.test_templates import SEPARATOR, group, run_batch, task
from tests.harness.acl import new_token, start_closed
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.programs import require, require_nomad
from tests.harness.waiting import eventually

ONE, TWO = {"Items": {"a": "1", "B": "é\n"}}, {"Items": {"j": "2"}}
KEYRING = "/v1/operator/keyring"


@pytest.fixture(scope="module")
def network():
    require_nomad()
    with private_network():
        yield


@pytest.fixture(scope="module")
def nomad(network, tmp_path_factory):
    with real_nomad(tmp_path_factory.mktemp("nomad"), has_acls=True) as agent:
        eventually(lambda: agent.api.get(f"{KEYRING}/keys"))
        agent.api.put("/v1/namespace/prod", {"Name": "prod"})
        yield agent


@pytest.fixture(scope="module")
def muster(network, tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("muster")).use_tls(verify_https_client=True)) as cluster:
        agent = start_closed(cluster, client=None)
        agent.api.put("/v1/namespace/prod", {"Name": "prod"})
        yield agent
    assert "Traceback" not in agent.log.read_text()


class Transcript(list):
    """Each request with its status, its next page and its body, of which an error's is left out."""

    def __init__(self, api):
        self.api = api

    def __call__(self, method, path, body=None, api=None):
        reply = (api or self.api).request(method, path, body)
        document = reply.json if reply.body[:1] in (b"{", b"[") else None
        label = re.sub(r"cas=\d+", "cas=N", path)
        self.append((method, label, reply.status, reply.headers["X-Nomad-NextToken"], _comparable(document)))
        return document


def _comparable(value):
    if isinstance(value, dict):
        return {
            name: bool(each) if name.endswith(("Index", "Time", "ID")) else _comparable(each)
            for name, each in value.items()
        }
    return list(map(_comparable, value)) if isinstance(value, list) else value


def writes(ask):
    ask("GET", "/v1/var/w/a")
    ask("PUT", "/v1/var/w/a?cas=5", ONE)
    ask("PUT", "/v1/var/w/a?cas=0", ONE)
    index = ask("PUT", "/v1/var/w/a", TWO)["ModifyIndex"]
    for cas in (0, 1, "x", index):
        ask("PUT", f"/v1/var/w/a?cas={cas}", ONE)
    index = ask("GET", "/v1/var/w/a")["ModifyIndex"]
    for cas in (0, 1, index, 1, 0, ""):
        ask("DELETE", f"/v1/var/w/a?cas={cas}")
    ask("PUT", "/v1/var/w/b", {"Namespace": "prod", "Path": "other", "CreateIndex": 0, **ONE})
    ask("GET", "/v1/var/w/b")
    ask("GET", "/v1/var/w/b?namespace=prod")


def mistakes(ask):
    items = ({}, {"a": 1}, {"": ""}, {"a": None}, {"a": "\1" * 65535}, {"a": "x" * 65536}, {"a": "é" * 32768})
    for body in ({}, b"{", {"Lock": {"TTL": "20s"}, **ONE}, *({"Items": each} for each in items)):
        ask("PUT", "/v1/var/m", body)
    reserved = "/ /x /jobs /jobs/ /jobsx /jobs/a/b/c/d /job-templates /job-templates/a /job-templates/a/b x"
    for path in ("", "m.b", "m%20b", "m~_-/", "m" * 128, "m" * 129, "m?namespace=*", "nomad"):
        ask("PUT", f"/v1/var/{path}", ONE)
    for rest in reserved.split():
        ask("PUT", f"/v1/var/nomad{rest}", ONE)
    for method in ("GET", "DELETE"):
        for path in ("", "m.b", "m?namespace=*"):
            ask(method, f"/v1/var/{path}")


def lists(ask):
    for path in ("l/b", "l/a", "l/a/x", "la", "l/c?namespace=prod"):
        ask("PUT", f"/v1/var/{path}", ONE)
    for query in (
        *("", "namespace=prod", "namespace=*", "namespace=none", "per_page=2"),
        *("per_page=2&next_token=default.l/b&namespace=*", "per_page=3&namespace=*"),
        "filter=" + quote('VariableMetadata.Path contains "a"'),
        "filter=" + quote("Items.a == 1"),
    ):
        ask("GET", f"/v1/vars?prefix=l/&{query}")


def locks(ask):
    for number, lock in enumerate(({}, {"TTL": "1s"}, {"TTL": "25h"}, {"TTL": "x"}, {"LockDelay": "-1s"})):
        ask("PUT", f"/v1/var/k/{number}?lock-acquire", {"Lock": lock})
    held = {
        "Lock": {
            "ID": ask("PUT", "/v1/var/k/a?lock-acquire", {"Lock": {"TTL": 3600 * 10**9}, **ONE})["Lock"]["ID"]
        }
    }
    other = {"Lock": {"ID": "other"}}
    for query, body in (
        *(("lock-acquire", ONE), ("", TWO), ("", TWO | other), ("cas=1", ONE | held)),
        *(("cas=1&lock-acquire", held), ("lock-acquire&lock-renew", held)),
        *(("lock-renew", other), ("lock-renew", held), ("lock-release", other), ("lock-release", TWO | held)),
    ):
        ask("PUT", f"/v1/var/k/a?{query}", body)
    ask("DELETE", "/v1/var/k/a")
    ask("GET", "/v1/var/k/a")
    ask("GET", "/v1/vars?prefix=k/a")
    ask("PUT", "/v1/var/k/a?lock-release", held)
    ask("PUT", "/v1/var/k/a?lock-renew", held)
    ask("PUT", "/v1/var/k/none?lock-renew", held)
    ask("GET", "/v1/var/k/a")
    ask("PUT", "/v1/var/k/b?lock-acquire", other)
    ask("PUT", "/v1/var/k/b", TWO | other)


def permissions(ask):
    ask("PUT", "/v1/var/p/a", ONE)
    ask("PUT", "/v1/var/p-hidden", ONE)
    ask("PUT", "/v1/var/p/locked?lock-acquire", {"Lock": {"TTL": "1h"}, **ONE})
    for capabilities in (["list"], ["read"], ["write"], ["destroy"], ["read", "write"], ["deny", "read"]):
        path_rule = f'path "p/*" {{ capabilities = {json.dumps(capabilities)} }}'
        rules = f'namespace "default" {{ variables {{ {path_rule} }} }}'
        api = ask.api.with_token(new_token(ask.api, rules)["SecretID"])
        for path in ("p/locked", "p/none", "p-hidden", "p-none", "p/a?namespace=prod"):
            ask("GET", f"/v1/var/{path}", api=api)
        for query in ("", "namespace=*", "per_page=1", "per_page=2"):
            ask("GET", f"/v1/vars?prefix=p&{query}", api=api)
        ask("PUT", "/v1/var/p/a", ONE, api)
        ask("PUT", "/v1/var/p/a", {"Namespace": "prod", **ONE}, api)
        ask("PUT", "/v1/var/p/a?cas=1", TWO, api)
        ask("DELETE", "/v1/var/p/a?cas=1", api=api)
    ask("GET", "/v1/vars", api=ask.api.with_token(""))


@pytest.mark.parametrize("story", [writes, mistakes, lists, locks, permissions])
def test_the_routes_answer_alike(nomad, muster, story):
    theirs, ours = Transcript(nomad.api), Transcript(muster.api)
    story(theirs)
    story(ours)
    assert ours == theirs


def test_the_keyring_has_the_same_shapes_and_permissions(nomad, muster):
    def story(api):
        reader = api.with_token(new_token(api, 'operator { policy = "read" }')["SecretID"])
        writer = api.with_token(new_token(api, 'operator { policy = "write" }')["SecretID"])
        published = writer.put(f"{KEYRING}/rotate?publish_time={2**62}")
        key = published["Key"]
        return (
            sorted(published),
            key["State"],
            key["PublishTime"],
            [
                _comparable(each) | {"RootKeyID": True}
                for each in reader.get(f"{KEYRING}/keys")
                if each["KeyID"] == key["KeyID"]
            ],
            api.with_token("").request("GET", f"{KEYRING}/keys").status,
            reader.request("PUT", f"{KEYRING}/rotate").status,
            reader.request("DELETE", f"{KEYRING}/key/{key['KeyID']}").status,
            sorted(writer.delete(f"{KEYRING}/key/{key['KeyID']}?force=true")),
            reader.request("GET", "/v1/operator/snapshot").status,
        )

    assert story(muster.api) == story(nomad.api)


OWN = "nomad/jobs/shapes"
WITH_VARIABLE = [
    '{{ . }} {{ len . }} {{ .a }} {{ .nope }}|{{ index . "nope" }}|{{ index . "x.y" }} {{ .nope.Value }}',
    '{{ printf "%T %v %s %q %+v %5s" .a .a .a .a .a .a }}',
    "{{ .a.String }} {{ .a | print }} {{ .a | sprig_quote }}",
    "{{ .Keys }} {{ .Values }} {{ .Tuples }} {{ .ItemsMap }} {{ .Metadata }} {{ .Parent.Items }}",
    "{{ .Metadata | toJSON }} {{ .Parent | toJSON }} {{ .Metadata | toYAML }} {{ .Metadata | toTOML }}",
    "{{ toJSON . }} {{ toJSON .a }} {{ toJSON .Tuples }} {{ toJSONPretty . }} {{ toYAML . }} {{ toTOML . }}",
    "{{ .a.Key }} {{ .a.Value | toUpper }} {{ .a.Metadata.Path }} {{ .a.Parent.Metadata.Namespace }}",
    "{{ if .nope }}yes{{ end }} {{ if .nope.Value }}yes{{ end }} {{ .Keys | join `,` }}",
    '{{ with .Parent.ModifyTime }}{{ . }} {{ .String }} {{ printf "%d %T" . . }} {{ .Time }}{{ end }}',
    "{{ with .Metadata.CreateTime.Time }}{{ .Unix }} {{ .UnixNano }} {{ toJSON . }}{{ end }}",
    '{{ .Metadata.CreateTime.Time.UTC.Format "Jan 2" }}',
    "{{ range .Tuples }}{{ .K }}={{ .V }} {{ end }}",
    "{{ range $name, $item := . }}{{ $name }}={{ $item }} {{ end }}",
]
TEMPLATES = [
    *(f'{{{{ with nomadVar "{OWN}" }}}}{text}{{{{ end }}}}' for text in WITH_VARIABLE),
    f'{{{{ nomadVarList "{OWN}" }}}} {{{{ nomadVarListSafe "/{OWN}@default" | toJSON }}}}',
    f'{{{{ range nomadVarList "{OWN}" }}}}{{{{ .ModifyIndex }}}} {{{{ nomadVar .Path }}}}{{{{ end }}}}',
    f'{{{{ nomadVar " /{OWN}/" }}}} {{{{ nomadVar "{OWN}@default.global" }}}} {{{{ nomadVar "" | toJSON }}}}',
    f'{{{{ nomadVarExists "{OWN}" }}}} {{{{ nomadVarExists "{OWN}/g/task" }}}} {{{{ nomadVarExists "" }}}}',
    '{{ nomadVarList "none" | toJSON }} {{ nomadVarList "none@prod" }}',
]


def test_templates_render_variables_alike(nomad):
    items = {OWN: {"b": "2", "a": "one", "Keys": "hidden", "x.y": '<"q'}, f"{OWN}/g": {"c": "3"}}
    answers = {VariableExistsQuery("default", f"{OWN}/g/task"): (), VariableListQuery("default", OWN): ()}
    answers |= {VariableListQuery(namespace, "none"): () for namespace in ("default", "prod")}
    for path, content in items.items():
        written = nomad.api.put(f"/v1/var/{path}", {"Items": content})
        numbers = {
            f"{a}_{b}".lower(): written[a + b] for a in ("Create", "Modify") for b in ("Index", "Time")
        }
        facts = VariableFacts(namespace="default", path=path, **numbers)
        answers[VariableQuery("default", path)] = (OpenVariable(facts=facts, items=content),)
        answers[VariableExistsQuery("default", path)] = (facts,)
        answers[VariableListQuery("default", OWN)] += (facts,)
    source = SEPARATOR.join(TEMPLATES)
    block = {"EmbeddedTmpl": source, "DestPath": "local/out"}
    [allocation] = run_batch(nomad, "shapes", [group("g", task(require("true"), templates=[block]))])
    assert allocation["ClientStatus"] == "complete", allocation["TaskStates"]
    theirs = nomad.api.request("GET", f"/v1/client/fs/cat/{allocation['ID']}?path=task/local/out").text
    ours = render(parse_template(source), environment={"NOMAD_REGION": "global"}, answers=answers, now_ns=0)
    assert ours.text.split(SEPARATOR) == theirs.split(SEPARATOR)


def cli(agent, *arguments, succeeds=True, **options):
    assert agent.api.url.startswith("https://")
    result = agent.cli(*arguments, program=require_nomad(), **options)
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result.stdout if succeeds else " ".join((result.stdout + result.stderr).split())


def test_nomads_cli_manages_variables(muster, tmp_path):
    def var(*arguments, **options):
        return cli(muster, "var", *arguments, cwd=tmp_path, **options)

    var("put", "cli/db", "user=me", "password=-", input="from stdin")
    assert var("get", "-item", "password", "cli/db") == "from stdin"
    assert "Check-and-Set conflict" in var("put", "cli/db", "user=you", succeeds=False)
    index = json.loads(var("get", "-out", "json", "cli/db"))["ModifyIndex"]
    var("put", "-check-index", index, "cli/db", "user=you")
    (tmp_path / "spec.nv.hcl").write_text('path = "cli/spec"\nitems {\n  a = "b"\n}\n')
    var("put", "-namespace", "prod", "@spec.nv.hcl")
    assert muster.api.get("/v1/var/cli/spec?namespace=prod")["Items"] == {"a": "b"}
    assert var("list", "-out", "terse", "cli/").split() == ["cli/db"]
    everywhere = json.loads(var("list", "-namespace", "*", "-out", "json", "cli/"))
    assert [(each["Namespace"], each["Path"]) for each in everywhere] == [
        ("default", "cli/db"),
        ("prod", "cli/spec"),
    ]
    assert "has variables" in cli(muster, "namespace", "delete", "prod", succeeds=False)

    rules = 'namespace "default" { variables { path "cli/*" { capabilities = ["read"] } } }'
    reader = ("-token", new_token(muster.api, rules)["SecretID"])
    assert var("get", *reader, "-item", "user", "cli/db") == "you"
    assert "403" in var("purge", *reader, "cli/db", succeeds=False)

    assert "Check-and-Set conflict" in var("purge", "-check-index", index, "cli/db", succeeds=False)
    assert "Successfully purged" in var("purge", "cli/db")
    assert "not found" in var("get", "cli/db", succeeds=False)

    var("lock", "-ttl", "1h", "cli/lock", "touch ran")
    assert (tmp_path / "ran").exists()
    assert "Lock" not in muster.api.get("/v1/var/cli/lock")


def test_nomads_cli_manages_the_keyring(muster):
    def keyring(*arguments, **options):
        return cli(muster, "operator", "root", "keyring", *arguments, **options)

    def states():
        return dict(line.split()[:2] for line in keyring("list", "-verbose").splitlines()[1:])

    written = muster.api.put("/v1/var/rotated", ONE)
    (first,) = states()
    assert "active root key cannot be deleted" in keyring("remove", first, succeeds=False)
    assert "active" in keyring("rotate", "-now")
    assert states()[first] == "inactive"
    assert "root key in use" in keyring("remove", first, succeeds=False)
    assert "prepublished" in keyring("rotate", "-prepublish", "24h")
    keyring("rotate", "-now", "-full")
    eventually(lambda: "rekeying" not in [each["State"] for each in muster.api.get(f"{KEYRING}/keys")])
    keyring("remove", first)
    assert sorted(states().values()) == ["active", "inactive", "prepublished"]
    assert muster.api.get("/v1/var/rotated") == written
