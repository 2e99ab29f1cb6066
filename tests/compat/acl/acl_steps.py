"""Requests about ACLs, in order. `<name.Field>` is that field of the answer that was kept as `name`."""

import json
import re
from typing import NamedTuple

UNKNOWN = "99999999-9999-4999-8999-999999999999"
ACCESSOR, SECRET = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"
ANONYMOUS, MANAGEMENT = "00000000-0000-0000-0000-000000000002", "00000000-0000-0000-0000-000000000001"
READS_JOBS, READS_KEYS = 'namespace "default" { policy = "read" }', 'key_prefix "" { policy = "read" }'


class Step(NamedTuple):
    request: str
    body: dict | list | None = None
    keep: str = ""
    token: str | None = None  # None is a management token.
    status: int = 0  # Muster's, where it differs on purpose.


def replies(api, steps):
    kept = {}

    def filled(text):
        return re.sub(r"<(\w+)\.(\w+)>", lambda match: kept[match[1]][match[2]], text)

    for step in steps:
        method, path = filled(step.request).split(" ", 1)
        headers = {} if step.token is None else dict.fromkeys(api.headers, filled(step.token))
        body = None if step.body is None else filled(json.dumps(step.body)).encode()
        reply = api.request(method, f"/v1/acl/{path}", body, headers)
        if step.keep:
            assert reply.status == 200, (step, reply.text)
            kept[step.keep] = reply.json
        yield reply


def _policy(name, **fields):
    return Step(f"PUT policy/{name}", {"Name": name, "Rules": READS_JOBS, **fields})


def _client(**fields):
    return {"Type": "client", "Policies": ["a"], **fields}


_BINDING = {"Namespace": "default", "JobID": "web", "Group": "g", "Task": "t"}
_OWN_READS = (
    *("policies", "policy/a", "policy/b", "policy/bound", "policy/none", "policy/self", "roles"),
    *(
        "role/<role.ID>",
        "role/name/r",
        "role/<other.ID>",
        "role/name/other",
        f"role/{UNKNOWN}",
        "role/name/no",
    ),
    *("tokens", "token/self", "token/<client.AccessorID>", "token/<brief.AccessorID>", f"token/{UNKNOWN}"),
)
NOMAD = [
    Step("PUT bootstrap"),
    Step("GET policies"),
    Step("GET roles"),
    _policy("a", Description="näh"),
    _policy("b"),
    _policy("bound", JobACL=_BINDING),
    _policy("wide", JobACL={"Namespace": "default"}),
    _policy("x", JobACL={"JobID": "web"}),
    _policy("x", JobACL={"Namespace": "default", "Group": "g"}),
    _policy("x", JobACL={"Namespace": "default", "JobID": "web", "Task": "t"}),
    _policy("x", Rules=""),
    _policy("x", Rules="namespace {"),
    _policy("x", Description="d" * 257),
    _policy("x.y"),
    Step("PUT policy/x", {"Name": "y", "Rules": READS_JOBS}),
    Step("GET policy/wide"),
    Step("GET policies?prefix=bo"),
    Step("PUT role", {"Name": "r", "Description": "d", "Policies": [{"Name": "b"}] * 2}, "role"),
    Step("PUT role", {"Name": "other", "Policies": [{"Name": "bound"}]}, "other"),
    Step("PUT role", {"Name": "r", "Policies": [{"Name": "b"}]}),
    Step("PUT role", {"Name": "x", "Policies": [{"Name": "none"}]}),
    Step("PUT role", {"Name": "x"}),
    Step("PUT role", {"Name": "x y", "Policies": [{"Name": "b"}]}),
    Step("PUT role/<role.ID>", {"ID": "<role.ID>", "Name": "r", "Policies": [{"Name": "b"}]}),
    Step("PUT role/<role.ID>", {"Name": "r", "Policies": [{"Name": "b"}]}),
    Step("PUT role/<role.ID>", {"ID": "<role.ID>", "Name": "other", "Policies": [{"Name": "b"}]}, status=400),
    Step(f"PUT role/{UNKNOWN}", {"ID": UNKNOWN, "Name": "x", "Policies": [{"Name": "b"}]}),
    Step("PUT token", _client(Name="c", Roles=[{"Name": "r"}]), "client"),
    Step("PUT token", _client(Policies=["later"], Global=True, ExpirationTTL="1h"), "brief"),
    Step("PUT token", _client(Policies=None, Roles=[{"ID": "<role.ID>"}], ExpirationTTL=90 * 10**9)),
    Step("PUT token", {"Type": "management"}),
    Step("PUT token", {"Type": "management", "Policies": ["a"]}),
    Step("PUT token", {"Type": "client"}),
    Step("PUT token", {"Policies": ["a"]}),
    Step("PUT token", _client(Roles=[{"Name": "none"}])),
    Step("PUT token", _client(Name="n" * 257)),
    Step("PUT token", _client(ExpirationTTL="25h")),
    Step("PUT token", _client(ExpirationTTL="-1h")),
    Step("PUT token", _client(ExpirationTTL="soon")),
    Step("PUT token", _client(ExpirationTime="2001-01-01T00:00:00Z")),
    Step("PUT token", _client(AccessorID=ACCESSOR, SecretID=SECRET)),
    Step("PUT token", _client(SecretID=SECRET)),
    Step("GET token/self", token=SECRET),
    Step("PUT token/<brief.AccessorID>", _client(AccessorID="<brief.AccessorID>", Global=False)),
    Step("PUT token/<brief.AccessorID>", _client(AccessorID="<client.AccessorID>")),
    Step("PUT token/<client.AccessorID>", _client(AccessorID="<client.AccessorID>", ExpirationTTL="1h")),
    Step(
        "PUT token/<brief.AccessorID>",
        _client(
            AccessorID="<brief.AccessorID>",
            Global=True,
            ExpirationTime="<brief.ExpirationTime>",
            ExpirationTTL="1h",
        ),
    ),
    Step("GET tokens?reverse=true&per_page=2"),
    Step("GET tokens?prefix=<client.AccessorID>"),
    Step("GET tokens?filter=Name+%3D%3D+c"),
    Step("GET roles?prefix=<role.ID>"),
    *(Step(f"GET {path}") for path in _OWN_READS),
    *(Step(f"GET {path}", token="<client.SecretID>") for path in _OWN_READS),
    *(Step(f"GET {path}", token="") for path in _OWN_READS),
    _policy("anonymous"),
    *(Step(f"GET {path}", token="") for path in ("policies", "policy/anonymous", "policy/self")),
    Step("GET policy/anonymous", token="<client.SecretID>"),
    Step("GET token/self", token=UNKNOWN),
    Step("PUT token", _client(), token="<client.SecretID>"),
    Step("DELETE policy/a", token="<client.SecretID>"),
    Step("DELETE policy/a"),
    Step("DELETE policy/a"),
    Step("DELETE policy/bound"),
    Step("GET role/name/other"),
    Step("DELETE role/<role.ID>"),
    Step("DELETE role/<role.ID>", status=404),
    Step("GET token/<client.AccessorID>"),
    Step("DELETE token/<client.AccessorID>"),
    Step("DELETE token/<client.AccessorID>"),
    Step("GET token/self", token="<client.SecretID>"),
]

_A = [{"Name": "a"}]
_READS = (
    *("policies", "policy/<a.ID>", f"policy/{UNKNOWN}", "roles", "role/<role.ID>", "role/name/r"),
    *(f"role/{UNKNOWN}", "role/name/none", "token/self", "token/<client.AccessorID>", f"token/{UNKNOWN}"),
    *(f"token/{ANONYMOUS}", "tokens?policy=<a.ID>", "tokens?role=<role.ID>", "roles?policy=<a.ID>"),
)
CONSUL = [
    Step("GET roles"),
    Step("GET tokens"),
    Step(f"GET policy/{MANAGEMENT}"),
    Step("PUT policy", {"Name": "a", "Description": "näh", "Rules": READS_KEYS}, "a"),
    Step("PUT policy", {"Name": "auditor", "Rules": 'acl = "read"'}, "b"),
    Step("PUT policy", {"Name": "no_rules"}, "empty"),
    Step("PUT policy", {"Name": "a"}),
    Step("PUT policy", {"Name": "x.y"}),
    Step("PUT policy", {"Name": "x", "Rules": "key {"}),
    Step("PUT policy", {"ID": UNKNOWN, "Name": "x"}),
    Step("PUT policy/<empty.ID>", {"Name": "renamed"}),
    Step("PUT policy/<empty.ID>", {"Name": "a"}),
    Step("PUT policy/<empty.ID>", {"ID": "<a.ID>", "Name": "a"}),
    Step(f"PUT policy/{UNKNOWN}", {"Name": "x"}),
    Step("PUT role", {"Name": "r", "Policies": _A, "ServiceIdentities": [{"ServiceName": "db"}]}, "role"),
    Step("PUT role", {"Name": "bare", "Description": "d"}, "bare"),
    Step("PUT role", {"Name": "r"}),
    Step("PUT role", {"Name": "x", "Policies": [{"ID": UNKNOWN}]}),
    Step("PUT role/<bare.ID>", {"Name": "boss", "Policies": [{"ID": MANAGEMENT}]}),
    Step(f"PUT role/{UNKNOWN}", {"Name": "x"}),
    Step("PUT token", {"Description": "c", "Policies": _A, "Roles": [{"Name": "r"}]}, "client"),
    Step("PUT token", {"Policies": [{"ID": "<b.ID>"}], "ExpirationTTL": "1h"}, "auditor"),
    Step("PUT token", {"Policies": [{"Name": "global-management"}, {"Name": "renamed"}]}, "boss"),
    Step("PUT token", {"ServiceIdentities": [{"ServiceName": "web"}], "Local": True}),
    Step("PUT token", {"ServiceIdentities": [{"ServiceName": "*"}]}),
    Step("PUT token", {}),
    Step("PUT token", {"AccessorID": ACCESSOR, "SecretID": SECRET}),
    Step("PUT token", {"AccessorID": ACCESSOR}),
    Step("PUT token", {"SecretID": SECRET}),
    Step("PUT token", {"SecretID": ACCESSOR}),
    Step("PUT token", {"AccessorID": SECRET}),
    Step("PUT token", {"SecretID": "short"}),
    Step("PUT token", {"Policies": [{"Name": "none"}]}),
    Step("PUT token", {"ExpirationTTL": "25h"}),
    Step(f"PUT token/{ACCESSOR}", {"Description": "changed", "Policies": [{"Name": "renamed"}]}),
    Step(f"PUT token/{ACCESSOR}", {"SecretID": UNKNOWN}),
    Step(f"PUT token/{ACCESSOR}", {"AccessorID": UNKNOWN}),
    Step(f"PUT token/{ACCESSOR}", {"Local": True}),
    Step(f"PUT token/{UNKNOWN}", {}),
    Step("PUT token/<auditor.AccessorID>/clone", {"Description": "twin"}),
    Step(f"PUT token/{ACCESSOR}/clone", {}),
    Step(f"PUT token/{UNKNOWN}/clone", {}, status=400),
    Step(f"PUT token/{ANONYMOUS}", {"Description": "Anonymous Token", "Policies": [{"Name": "renamed"}]}),
    Step(f"GET tokens?policy={MANAGEMENT}"),
    Step("GET token/self", token="<boss.SecretID>"),
    *(Step(f"GET {path}") for path in _READS),
    *(Step(f"GET {path}", token="<auditor.SecretID>") for path in _READS),
    *(Step(f"GET {path}", token="<client.SecretID>") for path in _READS),
    *(Step(f"GET {path}", token="") for path in _READS),
    Step("GET token/self", token=UNKNOWN),
    Step("PUT token", {}, token="<auditor.SecretID>"),
    Step("DELETE policy/<a.ID>", token="<auditor.SecretID>"),
    Step("DELETE token/<boss.AccessorID>", token="<boss.SecretID>"),
    Step(f"DELETE token/{ANONYMOUS}"),
    Step(f"DELETE policy/{MANAGEMENT}"),
    Step("PUT policy/<a.ID>", {"Name": "z", "Rules": READS_KEYS}),
    Step("GET token/<client.AccessorID>"),
    Step("DELETE policy/<a.ID>"),
    Step("DELETE policy/<a.ID>"),
    Step("PUT policy", {"Name": "z"}),
    Step("GET role/name/r"),
    Step("DELETE role/<role.ID>"),
    Step("DELETE role/<role.ID>"),
    Step("GET token/<client.AccessorID>"),
    Step("DELETE token/<client.AccessorID>"),
    Step("DELETE token/<client.AccessorID>"),
    Step("GET token/self", token="<client.SecretID>"),
    Step("PUT bootstrap"),
]
