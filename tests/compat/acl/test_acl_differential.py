"""Sends the same requests about ACLs to the real programs and to Muster. An unnamed difference fails."""

import json
import re

from tests.compat.acl.acl_steps import CONSUL, NOMAD, replies
from tests.harness.acl import start_closed
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.patient import open_ward
from tests.harness.programs import require, require_nomad
from tests.harness.waiting import eventually

_RANDOM_ID = re.compile(r"(?!00000000-0000-0000)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def plain(value, key=""):
    if isinstance(value, dict):
        # Nomad's web page alone reads RulesJSON.
        return {name: plain(each, name) for name, each in value.items() if name != "RulesJSON"}
    if isinstance(value, list):
        rows = [plain(each) for each in value]
        if key == "Roles":  # Nomad's lists leave these names empty.
            rows = [sorted(each) for each in rows]
        # Muster has Consul's later read-only policy. Orders go by random ids.
        rows = [each for each in rows if "builtin/global-read-only" not in json.dumps(each)]
        return sorted(rows, key=lambda each: json.dumps(each, sort_keys=True)) or None
    if key.endswith(("Index", "Time")) or key == "Hash":
        return f"{type(value).__name__} {bool(value)}"
    if key == "SecretID":  # Muster keeps none.
        return type(value).__name__
    if key == "Rules" and 'keyring = "write"' in value:
        return "those of global-management"
    return _RANDOM_ID.sub("ID", value) if isinstance(value, str) else value


def compare(real, muster, steps):
    found = []
    for step, theirs, ours in zip(steps, replies(real, steps), replies(muster, steps), strict=True):
        # Consul answers a mistake of the client's with 500.
        status = step.status or (400 if theirs.status == 500 else theirs.status)
        if ours.status != status:
            found.append(f"{step}: {theirs.status} {theirs.text}, Muster {ours.status} {ours.text}")
        elif status == 200 and plain(theirs.json) != plain(ours.json):
            found.append(f"{step}:\n{plain(theirs.json)}\n{plain(ours.json)}")
        for header in ("X-Nomad-Index", "X-Nomad-NextToken", "X-Consul-Index"):
            if status == 200 and header in theirs.headers and header not in ours.headers:
                found.append(f"{step}: no {header}")
    assert not found, "\n".join(found)


def test_nomads_answers(tmp_path, cluster):
    require_nomad()
    with private_network(), real_nomad(tmp_path / "nomad", has_acls=True) as nomad:
        compare(nomad.api, start_closed(cluster, client=None).api, NOMAD)


def test_consuls_answers(tmp_path, cluster):
    require("consul")
    (folder := tmp_path / "ward").mkdir()
    with private_network(), open_ward(folder, acl=True) as ward:
        consul, muster = ward.start_consul("127.0.0.1").api, start_closed(cluster, client=None).consul
        eventually(lambda: len(consul.get("/v1/acl/tokens")) == 2)  # Its ACLs start late.
        first = muster.get("/v1/acl/token/self")
        muster.put(f"/v1/acl/token/{first['AccessorID']}", first | {"Description": "Master Token"})
        compare(consul, muster, CONSUL)
