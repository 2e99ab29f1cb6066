"""Muster's filters keep the same rows of real Consul's answer as Consul's own do."""

from urllib.parse import quote

import pytest

from muster.wire.decode import InputError
from muster.wire.filter import compile_filter
from tests.harness.network import private_network
from tests.harness.patient import open_ward

FILTERS = r"""
Checks.Status == "passing"
Checks.Status != "passing"
not Checks.Status == critical
"crit" not in Checks.Status
Checks.Status not matches "crit"
Checks.ServiceTags is empty
Checks.ServiceTags is not empty
"a" in Checks.ServiceTags
"a" not in Checks.ServiceTags
Checks is empty
Service.Meta.none == ""
Service.Meta.none != "x"
x in Service.Meta.none
x not in Service.Meta.none
Service.Meta.none not matches "x"
Service.Meta[`k`] == v
Node.Meta.none == x
k in Service.Meta
Service.Meta is empty
Service.Tags contains a
Service.Tags not contains a
Service.Tags is empty
ix in Service.ID
Service.Port == 80
Service.Port == "0x50"
Service.Port != -1
Service.EnableTagOverride == F
Service.Kind == ""
Service.Kind != "connect-proxy"
Service.Proxy.DestinationServiceName == ""
Service.Connect.Native == false
Service.TaggedAddresses.lan.Port == 0
Service.TaggedAddresses.lan.Port != 1
Service.Weights.Passing == 1
Service.Service == a.b
Service["ID"] == "\x6fk"
Service.ID matches `^\w{4}$`
not not Service.Port==80
Service.ID == ok or Service.ID == bare and Service.Port == 80
not Service.ID == ok and (Service.ID == bare or Service.Port == 80)
Service.Meta == x
Service.Tags == a
Service.Tags matches "a"
Service.Port == x
8 in Service.Port
Service.EnableTagOverride == no
Service.Service == web-1
Service.Service == 'web'
Service.Service matches "\w+"
Service.Meta.a-b == v
Service.service == web
Checks.Status not in "x"
""".strip().splitlines()
PATH = "/v1/health/service/web"


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    services = {
        "mixed": ({"Port": 80, "Tags": ["a", "b"], "Meta": {"k": "v"}}, ["passing", "critical"]),
        "ok": ({}, ["passing"]),
        "bare": ({}, []),
    }
    with private_network(), open_ward(tmp_path_factory.mktemp("filters")) as ward:
        api = ward.start_consul("127.0.0.1").api
        for name, (fields, statuses) in services.items():
            checks = [{"CheckID": name + each, "Status": each, "ServiceID": name} for each in statuses]
            service = {"ID": name, "Service": "web", **fields}
            api.put(
                "/v1/catalog/register",
                {"Node": "n", "Address": "127.0.0.9", "Service": service, "Checks": checks},
            )
        return api.get(PATH), {text: api.request("GET", f"{PATH}?filter={quote(text)}") for text in FILTERS}


@pytest.mark.parametrize("text", FILTERS)
def test_the_same_rows_pass(answers, text):
    rows, replies = answers
    assert len(rows) == 3
    if replies[text].status == 200:
        assert list(filter(compile_filter(text), rows)) == replies[text].json
    else:
        with pytest.raises(InputError):
            list(filter(compile_filter(text), rows))
