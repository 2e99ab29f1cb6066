"""Policies, roles, tokens, keys and variables."""

import json
import re
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

from tests.harness.acl import new_token
from tests.harness.programs import require_nomad
from tests.harness.waiting import eventually

READER = 'namespace "default" {\n  policy = "read"\n}\n'
AWKWARD = {
    "plain": "x",
    "a b": 'é"\\\n\t\r${a\\n} $${b} %{c} ${',
    "marks": "\x1b\x7f\u202e\U0001f600\U000e0001",
}


def nomad(line, *more):
    return subprocess.run(
        [require_nomad(), *line.split(), *more], check=True, capture_output=True, text=True
    ).stdout


def shape(text):
    """The layout, without the times, which Muster gives as its other commands do."""
    return re.sub(r"(Time +=) 2.*", r"\1", text).strip()


def test_a_policy_is_the_same_whichever_editor_saved_it(muster, server, monkeypatch):
    Path("windows.hcl").write_bytes(b"\xef\xbb\xbf" + READER.replace("\n", "\r\n").encode())
    monkeypatch.setenv("NOMAD_NAMESPACE", "default")
    assert muster("acl policy apply -description=Reads plain windows.hcl") == (
        'Successfully wrote "plain" ACL policy!\n'
    )
    stored = server.api.get("/v1/acl/policy/plain")
    assert (stored["Rules"], stored["Description"], stored.get("JobACL")) == (READER, "Reads", None)

    assert "-job needs -namespace" in muster.error("acl policy apply -job=web bound windows.hcl")
    muster("acl policy apply -namespace=default -job=web -group=app bound -", stdin=READER.encode())
    bound = server.api.get("/v1/acl/policy/bound")["JobACL"]
    assert bound == {"Namespace": "default", "JobID": "web", "Group": "app", "Task": ""}
    for line in ("acl policy info plain", "acl policy info bound", "acl policy list"):
        assert shape(muster(line)) == shape(nomad(line))
    muster("acl policy delete bound")
    assert "not found" in muster.error("acl policy info bound")


def test_an_error_in_a_policy_names_its_place(muster, server):
    Path("bad.hcl").write_bytes(
        b"\xef\xbb\xbf" + READER.replace("read", "raed").replace("\n", "\r\n").encode()
    )
    assert re.match(r'Error: bad\.hcl:2:\d+: .*"raed"', muster.error("acl policy apply bad bad.hcl"))
    assert muster.error("acl policy apply bad -", stdin=b"\nnode {").startswith("Error: <stdin>:2:")
    assert server.api.request("GET", "/v1/acl/policy/bad").status == 404


def test_roles_and_tokens(muster, server):
    for name in ("first", "second"):
        muster(f"acl policy apply {name} -", stdin=READER.encode())
    role = muster.json("acl role create -json -name=team -description=Ours -policy=first")["ID"]
    merged = muster.json(f"acl role update -json -policy=second {role}")
    assert (merged["Description"], [each["Name"] for each in merged["Policies"]]) == (
        "Ours",
        ["first", "second"],
    )
    replaced = muster.json(f"acl role update -json -no-merge -name=crew -policy=second {role}")
    assert (replaced["Name"], replaced["Description"], len(replaced["Policies"])) == ("crew", "", 1)

    token = muster.json("acl token create -json -name=ci -policy=first -role-name=crew -ttl=2h")
    accessor, secret = token["AccessorID"], token["SecretID"]
    start, end = (datetime.fromisoformat(token[key]) for key in ("CreateTime", "ExpirationTime"))
    assert (end - start, [each["ID"] for each in token["Roles"]]) == (timedelta(hours=2), [role])
    for line in (f"acl role info {role}", "acl role info -by-name crew", "acl role list", "acl token list"):
        assert shape(muster(line)) == shape(nomad(line))
    shown = muster(f"acl token info {accessor}")
    assert (secret in shown, "Secret ID" in shown) == (not server.is_muster,) * 2
    assert server.is_muster or shape(shown) == shape(nomad(f"acl token info {accessor}"))
    assert accessor in muster("acl token self", token=secret)
    assert re.findall(r"^\w+", muster("acl policy self", token=secret), re.M) == ["Name", "first", "second"]
    assert "management token" in muster("acl policy self")

    changed = muster.json(f"acl token update -json -policy=second {accessor}")
    assert (changed["Name"], changed["Policies"], len(changed["Roles"])) == ("ci", ["second"], 1)
    assert changed["ExpirationTime"] == token["ExpirationTime"]
    muster("job status", token=secret)
    muster(f"acl token delete {accessor}")
    refusal = muster.error("job status", token=secret)
    assert "Give another token with NOMAD_TOKEN or -token" in refusal
    assert secret not in refusal
    muster(f"acl role delete {role}")
    assert muster("acl role list") == "No ACL roles found\n"
    assert "already" in muster.error("acl bootstrap")


def test_keys_are_rotated_and_removed(muster):
    eventually(lambda: "active" in muster("operator root keyring list"))
    active = muster("operator root keyring rotate -now -verbose").split("\n")[1].split()[0]
    coming = muster("operator root keyring rotate -prepublish=2h").split("\n")[1].split()
    assert coming[1] == "prepublished"
    created, published = map(datetime.fromisoformat, coming[2:])
    assert round((published - created) / timedelta(hours=1)) == 2
    assert muster("operator root keyring list") == nomad("operator root keyring list")
    muster.error(f"operator root keyring remove {active}")
    muster(f"operator root keyring remove {coming[0]}")
    states = {key["KeyID"][:8]: key["State"] for key in muster.json("operator root keyring list -json")}
    assert (states[active[:8]], coming[0] in states) == ("active", False)


def test_a_join_token(muster):
    assert len(muster.json("node intro create -json -ttl=5m -node-name=new")["JWT"]) >= 32


def test_a_variable_survives_every_format_and_both_programs(muster, server):
    Path("exact").write_bytes(b"\xef\xbb\xbfa\r\n")
    pairs = [f"{key}={value}" for key, value in AWKWARD.items()]
    muster("var put /formats/source/ file=@exact piped=- at=\\@home", *pairs, stdin=b"line\n")
    items = AWKWARD | {"file": "\ufeffa\r\n", "piped": "line\n", "at": "@home"}
    assert server.api.get("/v1/var/formats/source")["Items"] == items
    assert muster("var get -item=piped formats/source") == "line\n"
    assert "\x1b" not in muster("var get -out=table formats/source")
    for form in ("hcl", "json"):
        Path(f"saved.{form}").write_text(muster(f"var get -out={form} formats/source"))
        muster(f"var put formats/ours-{form} @saved.{form}")
        nomad(f"var put formats/theirs-{form} @saved.{form}")
        for path in (f"ours-{form}", f"theirs-{form}"):
            assert server.api.get(f"/v1/var/formats/{path}")["Items"] == items
        muster(f"var init -out={form}")
        assert muster.json(f"var put -force @spec.nv.{form}")["Path"] == "nomad/jobs/example"
    for line in (
        "var get -out=table nomad/jobs/example",
        "var list -out=table",
        "var list -out=terse formats/o",
    ):
        assert muster(line) == nomad(line)
    Path("theirs.hcl").write_text(nomad("var get -out=hcl nomad/jobs/example"))
    assert muster.json("var put @theirs.hcl password=")["Items"] == {"user": "app"}
    page = muster.json("var list -per-page=3 formats")
    rest = muster.json(f"var list -page-token={page['QueryMeta']['NextToken']} formats")
    assert (len(page["Data"]), len(rest)) == (3, 2)


def test_a_conflict_changes_nothing_and_shows_no_item(muster, server):
    large = "\x01" * 30_000  # Its JSON is longer than an error's text may be.
    first = muster("var put shared password=hunter2", f"large={large}")
    index = json.loads(first)["ModifyIndex"]
    for line in (
        "var put shared a=b",
        "var put -check-index=1 shared a=b",
        "var purge -check-index=1 shared",
    ):
        refusal = muster.error(line)
        assert f"conflict: the variable has index {index}," in refusal
        assert "hunter2" not in refusal
    assert server.api.get("/v1/var/shared")["ModifyIndex"] == index
    assert "does not exist" in muster.error("var put -check-index=1 absent a=b")

    assert muster("var put -out=none - large=", stdin=first.encode()).startswith('Updated variable "shared"')
    assert "conflict" in muster.error("var put -", stdin=first.encode())
    index = muster.json("var put -force shared a=b")["ModifyIndex"]
    assert muster(f"var purge -check-index={index} shared") == 'Successfully purged variable "shared"!\n'
    assert "not found" in muster.error("var get shared")


def test_a_flag_wins_over_the_files_namespace_and_that_over_the_environment(muster, monkeypatch):
    for name in ("file", "flag"):
        muster(f"namespace apply {name}")
    monkeypatch.setenv("NOMAD_NAMESPACE", "default")
    text = b'namespace = "file"\npath = "placed"\nitems { pin = 0123, on = true }'
    written = muster.json("var put -", stdin=text)
    assert (written["Namespace"], written["Items"]) == ("file", {"pin": "0123", "on": "true"})
    assert muster.json("var put -namespace=flag -", stdin=text)["Namespace"] == "flag"
    assert muster("var list -namespace=* -out=terse placed") == "file  placed\nflag  placed\n"


def test_a_token_that_may_only_write_a_variable(muster, server):
    rules = 'namespace "default" { variables { path "drop/*" { capabilities = ["write"] } } }'
    secret = new_token(server.api, rules)["SecretID"]
    muster("var put drop/box a=b", token=secret)
    assert "conflict" in muster.error("var put drop/box a=c", token=secret)
    assert "Permission denied" in muster.error("var get drop/box", token=secret)
