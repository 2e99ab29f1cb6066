"""The same requests and commands go to real Consul and to Muster. Every difference is named here."""

import re
import subprocess
from typing import NamedTuple

import pytest

from tests.harness.api import Api
from tests.harness.keys import check, kv, node, service
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.patient import open_ward
from tests.harness.programs import MUSTER, clean_environment, require
from tests.harness.waiting import eventually

NOBODY = "00000000-0000-0000-0000-000000000000"
WIDEST = 2**64 - 1
_UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NEVER_NULL = {"TaggedAddresses": {}, "Meta": {}, "Tags": [], "ServiceTags": []}


class Pair(NamedTuple):
    consul: Api
    muster: Api


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Muster is asked through a node that forwards, and that has the name of Consul's agent."""
    folder = tmp_path_factory.mktemp("pair")
    with private_network(), open_ward(folder) as ward:
        consul, cluster = ward.start_consul("127.0.0.2"), Cluster(tmp_path_factory.mktemp("muster"))
        try:
            agent = cluster.start_node(cluster.start_server(), consul.name)
            eventually(lambda: agent.consul.get(f"/v1/health/node/{consul.name}"))
            yield Pair(consul.api, agent.consul)
        finally:
            cluster.close()
        assert not any("Traceback" in each.log.read_text() for each in cluster.agents)


class Recorder:
    """Ids and indexes are numbered in the order in which they appear, so that two sides can be compared."""

    def __init__(self, api):
        self.api, self.seen, self._numbers = api, [], {}

    def __call__(self, method, path, body=None, *, differs=None, wording=False):
        """`differs` has Consul's status and Muster's. With `wording`, the text of an error may differ."""
        reply = self.api.request(method, f"/v1/{path}", body)
        is_json = reply.headers.get("Content-Type") == "application/json"
        label = f"{method} {self._plain(path)} {self._plain(repr(body))[:200]}"
        if differs:
            self.seen.append((label, differs, reply.status))
        else:
            content = self._plain(reply.json) if is_json else self._plain(reply.body.decode("latin-1"))
            has_index = "X-Consul-Index" in reply.headers
            self.seen.append((label, None, (reply.status, has_index, bool(content) if wording else content)))
        return reply.json if is_json else None

    def _plain(self, value, name=""):
        if isinstance(value, dict):
            return {key: self._plain(each, key) for key, each in value.items()}
        if isinstance(value, list):
            return [self._plain(each) for each in value]
        if isinstance(value, str):
            value = _UUID.sub(lambda found: self._number(found[0]), value)
            return re.sub(r"(cas=|index |Index': )\d+", r"\1N", value)
        if name in ("CreateIndex", "ModifyIndex"):
            return self._number(value)
        return _NEVER_NULL.get(name) if value is None else value

    def _number(self, value):
        return self._numbers.setdefault(value, f"#{len(self._numbers)}")


def keys(ask):
    for path in ("a", "", "?keys", "?recurse", "a?keys", "a?raw"):
        ask("GET", f"kv/{path}")
    for key in ("a", "a", "d/", "d/x", "d/x/1", "d/x/2", "d/y--z", "d0", "%C3%A9%20%3F%25"):
        ask("PUT", f"kv/{key}", b"\x00\xff<html>")
    ask("PUT", "kv/empty")
    ask("PUT", f"kv/flags?flags={WIDEST}", b"f")
    for path in (
        *("a", "a?raw", "a?raw&recurse", "empty", "empty?raw", "flags", "d", "d?recurse", "d/?recurse"),
        *("?recurse", "?keys", "?keys&separator=/", "d/?keys&separator=/", "d?keys&separator=/"),
        *("d/?keys&separator=--", "d/?keys&seperator=/", "?keys&recurse", "a?stale", "a?consistent"),
    ):
        ask("GET", f"kv/{path}")
    index = ask("GET", "kv/a")[0]["ModifyIndex"]
    for path in ("a?cas=0", "a?cas=1", f"a?cas={index}", f"a?cas={index}", "new?cas=7", "new?cas=0"):
        ask("PUT", f"kv/{path}", b"swapped")
    index = ask("GET", "kv/a")[0]["ModifyIndex"]
    for path in ("a?cas=0", "a?cas=1", f"a?cas={index}", "gone?cas=4", "gone", "", "d/x?recurse"):
        ask("DELETE", f"kv/{path}")
    ask("GET", "kv/?recurse")
    ask("PUT", "kv/", b"x")
    ask("PUT", "kv/big", b"x" * 512 * 1024)
    ask("PUT", "kv/big", b"x" * (512 * 1024 + 1), wording=True)
    ask("PUT", "kv/a?cas=1&acquire=x", wording=True)
    ask("DELETE", "kv/a?cas=1&recurse", wording=True)
    for query in ("cas=", "cas=x", "flags=-1", f"flags={WIDEST + 1}", "acquire=", "release="):
        ask("PUT", f"kv/a?{query}", differs=(500, 400))
    ask("PUT", "kv//a", differs=(301, 400))
    ask("PUT", "kv/a//b", differs=(301, 200))
    ask("PUT", "kv/" + "k" * 4097, differs=(200, 400))
    ask("DELETE", "kv/?recurse=false", differs=(200, 400))


def sessions(ask):
    registration = {"Node": "far", "Address": "192.0.2.1", "Service": {"Service": "s"}}
    checks = [
        {"CheckID": "own", "Name": "own", "Status": "passing"},
        {"CheckID": "its", "Name": "its", "Status": "warning", "ServiceID": "s"},
        {"CheckID": "bad", "Name": "bad", "Status": "critical"},
    ]
    ask("PUT", "catalog/register", registration | {"Checks": checks})
    for body in (
        None,
        {"Name": "n", "TTL": "600s", "Behavior": "delete", "LockDelay": "90s"},
        {"name": "any case", "ttl": "0s", "lockdelay": 5, "ID": "ignored", "Unknown": 1},
        {"LockDelay": 5000},
        {"Checks": []},
        {"NodeChecks": []},
        {"Checks": ["serfHealth"]},
        {"Node": "far", "Checks": ["its"], "NodeChecks": ["own"]},
        {"Node": "far", "NodeChecks": ["own"], "ServiceChecks": [{"ID": "its"}]},
    ):
        session = ask("PUT", "session/create", body)["ID"]
        for method, path in (
            ("GET", f"info/{session}"),
            ("PUT", f"renew/{session}"),
            ("GET", "list"),
            ("GET", "node/CONSUL-2"),
            ("PUT", f"destroy/{session}"),
        ):
            ask(method, f"session/{path}")
    for method, path in (("GET", "info"), ("PUT", "renew"), ("PUT", "destroy")):
        ask(method, f"session/{path}/{NOBODY}")
        ask(method, f"session/{path}/")
    ask("GET", "session/info/x", differs=(500, 200))
    ask("PUT", "session/create", {"TTL": "9s"})
    ask("PUT", "session/create", {"TTL": "25h"})
    for body in ({"TTL": "x"}, {"Behavior": "x"}, {"Node": "x"}, {"Checks": ["x"]}):
        ask("PUT", "session/create", body, differs=(500, 400))
    for body in ({}, {"Checks": ["own"]}, {"NodeChecks": ["bad"]}):
        ask("PUT", "session/create", {"Node": "far"} | body, differs=(500, 400))
    # Consul drops both lists if either is empty.
    ask("PUT", "session/create", {"Node": "far", "NodeChecks": [], "Checks": ["bad"]}, differs=(200, 400))

    def ends(write, path, body, **fields):
        session = ask("PUT", "session/create", {"Node": "far", "NodeChecks": [], **fields})["ID"]
        ask(write, path, body)
        eventually(lambda: not ask.api.get(f"/v1/session/info/{session}"))

    failing = registration | {"Check": checks[0] | {"Status": "critical"}}
    ends("PUT", "catalog/register", failing, NodeChecks=["own"])
    ends("PUT", "catalog/deregister", {"Node": "far", "ServiceID": "s"}, ServiceChecks=[{"ID": "its"}])
    ends("PUT", "catalog/deregister", {"Node": "far"})


def locks(ask):
    first, second, third = (
        ask("PUT", "session/create", body)["ID"] for body in ({}, {"LockDelay": "0s"}, {"Behavior": "delete"})
    )
    for query in (
        *(f"acquire={first}", f"acquire={first}", f"acquire={second}", f"release={second}"),
        *(
            f"release={first}&flags=3",
            f"release={first}",
            f"acquire={second}",
            "flags=4",
            f"acquire={NOBODY}",
        ),
    ):
        ask("PUT", f"kv/lock?{query}", b"v")
        ask("GET", "kv/lock")
    ask("PUT", f"kv/absent?release={first}")
    ask("PUT", f"kv/delayed?acquire={first}", b"kept")
    ask("PUT", f"kv/ephemeral?acquire={third}")
    for session in (first, second, third):
        ask("PUT", f"session/destroy/{session}")
    ask("GET", "kv/?recurse")
    last = ask("PUT", "session/create")["ID"]
    for key in ("lock", "delayed", "ephemeral"):
        ask("PUT", f"kv/{key}?acquire={last}")
    ask("PUT", "txn", [kv("lock", "delayed", Session=last)])
    ask("PUT", "kv/delayed", b"anybody may write")
    ask("GET", "kv/?recurse")
    ask("PUT", f"session/destroy/{last}")


def key_transactions(ask):
    def txn(*operations, **options):
        return ask("PUT", "txn", list(operations), **options)

    mine, other = (ask("PUT", "session/create", {"LockDelay": "0s"})["ID"] for _ in range(2))
    txn()
    done = txn(kv("set", "t/a", b"1", Flags=WIDEST), kv("get", "t/a"), kv("lock", "t/b", b"2", Session=mine))
    index = done["Results"][0]["KV"]["ModifyIndex"]
    txn(kv("get-tree", "t/"), kv("get-tree", "none"), kv("check-index", "t/a", Index=index))
    txn(kv("check-session", "t/b", Session=mine), kv("check-not-exists", "t/c"))
    txn(kv("get", "none"))
    txn(kv("get-tree", ""))
    txn(kv("set", ""))
    txn(
        kv("set", "t/never", b"written"),
        kv("check-index", "t/a", Index=1),
        kv("check-index", "none", Index=1),
        kv("check-session", "t/b", Session=other),
        kv("check-session", "none", Session=mine),
        kv("check-not-exists", "t/never"),
        kv("cas", "t/a", Index=1),
        kv("delete-cas", "t/a", Index=1),
        kv("unlock", "t/b", Session=other),
        kv("lock", "t/b", Session=other),
        kv("lock", "t/a"),
        kv("lock", "t/a", Session=NOBODY),
        kv("unlock", "t/a"),
        kv("frob", "t/a"),
    )
    ask("GET", "kv/?recurse")
    txn(kv("cas", "t/a", b"3", Index=index), kv("unlock", "t/b", Session=mine), kv("cas", "t/c", Index=0))
    txn(kv("delete", "t/a"), kv("set", "t/d"), kv("get-tree", "t"), kv("delete-cas", "none", Index=3))
    txn(kv("delete-tree", "t/"), kv("set", "t/b", b"anew"), kv("get-tree", "t/"))
    ask("GET", "kv/?recurse")
    txn(kv("set", "big", b"x" * (512 * 1024 + 1)), wording=True)
    txn(*[kv("get", "t/b")] * 129, wording=True)
    ask("PUT", "txn", b"{", wording=True)
    txn(*[kv("get", "t/b")] * 128, differs=(413, 200))
    txn(kv("get-or-empty", "none"), differs=(409, 200))
    txn({}, differs=(200, 409))
    txn(kv("set", "t/b", Value="!"), differs=(400, 409))
    for session in (mine, other):
        ask("PUT", f"session/destroy/{session}")


def catalog_transactions(ask):
    def txn(*operations, **options):
        return ask("PUT", "txn", list(operations), **options)

    def each(verb, index=0, port=1):
        return [
            node(verb, Node="n", Address=f"192.0.2.{port}", Meta={"a": "b"}, ModifyIndex=index),
            service(verb, "n", ID="s", Service="web", Tags=["t"], Port=port, ModifyIndex=index),
            check(verb, Node="n", CheckID="c", Name=f"c{port}", ServiceID="s", ModifyIndex=index),
        ]

    txn(*each("get"))
    txn(*each("set"), kv("get", "none"))
    txn(*each("get"))
    index = txn(*each("cas"), kv("set", "with"))["Results"][0]["Node"]["ModifyIndex"]
    txn(*each("get"))
    txn(*each("cas"), *each("cas", 1), *each("delete-cas", 1))
    index = txn(*each("cas", index, port=2))["Results"][0]["Node"]["ModifyIndex"]
    ask("GET", "health/checks/web")
    txn(*reversed(each("delete-cas", index)))
    txn(*each("delete-cas", index))
    txn(*each("delete"))
    txn(*each("set"))
    txn(node("delete", Node="n"))
    txn(*each("get"))
    txn(check("set", Node="none", CheckID="c"))
    txn(service("set", "none", Service="s"), differs=(200, 409))
    txn(node("set", Node="nowhere"), differs=(200, 409))


@pytest.mark.parametrize("scenario", [keys, sessions, locks, key_transactions, catalog_transactions])
def test_answers_are_consuls(pair, scenario):
    records = []
    for api in pair:
        api.delete("/v1/kv/?recurse")
        scenario(recorder := Recorder(api))
        records.append(recorder.seen)
    unnamed = [
        f"{label}\n  Consul: {theirs}\n  Muster: {ours}"
        for (label, named, theirs), (_, _, ours) in zip(*records, strict=True)
        if ((theirs, ours) != named if named else theirs != ours)
    ]
    assert not unnamed, "\n".join(unnamed)


COMMANDS = """
put d/a 1
put -flags=18446744073709551615 d/b/c @{file}
put d/e
put -base64 d/f aGk=
put d/g -
get /d/a
get d/b/c
get none
get
get -detailed -recurse d
get -recurse -base64
get -recurse none
get -keys
get -keys -separator= d/
put -cas d/a 2
put -cas -modify-index=1 d/a 2
put -acquire d/a
put -acquire -session={session} d/a
get -detailed d/a
put -release -session={session} d/a
put -release -session={session} d/a
export d
export none
import [{{"key":"i","flags":1,"value":"eA=="}}]
delete -cas -modify-index=1 d/e
delete d/a
delete
delete -recurse d/b
get -recurse
"""


def test_both_commands_print_what_consuls_does_against_consul(pair, tmp_path):
    (file := tmp_path / "value").write_bytes(b"two\nlines \xff")

    def transcript(program, api):
        api.delete("/v1/kv/?recurse")
        session = api.put("/v1/session/create")["ID"]
        printed = []
        for line in COMMANDS.strip().splitlines():
            done = subprocess.run(
                [program, "kv", *line.format(file=file, session=session).split()],
                env=clean_environment(CONSUL_HTTP_ADDR=api.url),
                input=b"piped\n",
                capture_output=True,
            )
            out = re.sub(rb"((?:Create|Modify)Index +)\d+", rb"\1N", done.stdout)
            printed.append((line, done.returncode, out.replace(session.encode(), b"ID"), done.stderr))
        api.put(f"/v1/session/destroy/{session}")
        return printed

    expected = transcript(require("consul"), pair.consul)
    assert transcript(require("consul"), pair.muster) == expected
    assert transcript(MUSTER, pair.muster) == expected
