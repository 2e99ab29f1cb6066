"""What a weak token hides is no evidence. The cluster is healthy, so any repair would be damage."""

import uuid

import pytest

from tests.compat.doctor.nomad_clean import everything, run_in_every_namespace, start_host
from tests.compat.doctor.ward_tools import examine

NODES = 'node { policy = "read" }'


def namespace(name, *capabilities):
    return f'namespace "{name}" {{ capabilities = {list(capabilities)} }}\n'.replace("'", '"')


READ, REPAIR = ("list-jobs", "read-job"), ("submit-job", "scale-job", "alloc-lifecycle")
POLICIES = {
    "one namespace": namespace("shop", *READ, *REPAIR) + NODES,
    "no node:read": namespace("*", *READ, *REPAIR),
    "all but one namespace": namespace("*", *READ, *REPAIR) + namespace("bank", "deny") + NODES,
    "no read-job": namespace("*", "list-jobs", *REPAIR) + NODES,
    "only nodes": NODES,
}


@pytest.mark.parametrize("acl", [True], ids=["acl"])
def test_a_weak_token_is_blind_and_removes_nothing(ward):
    server, _ = start_host(ward)
    run_in_every_namespace(ward, server)
    tokens = {name: ward.nomad_token(server, rules) for name, rules in POLICIES.items()}
    tokens |= {"unknown": str(uuid.uuid4()), "malformed": "hunter2", "none": ""}
    before = everything(ward, server)

    # Consul's token may do anything, and Consul lists services of allocations that Nomad hides.
    wrong = {}
    for name, token in tokens.items():
        for consul in ("-consul=true", "-consul=false"):
            flags = (consul, "-settle=0s", "-fix", "-yes", "-force", "-allow-restart", "-verify=1s")
            report = examine(ward, server, *flags, NOMAD_TOKEN=token)
            assert everything(ward, server) == before, (name, consul)
            assert not token or token not in str(report)
            kinds = {each["Kind"] for each in report.findings} - {"unverified"}
            if report.code != 1 or not report.blind or kinds:
                wrong[name, consul] = report.code, report.blind, kinds
    assert not wrong

    report = examine(ward, server, "-namespace=shop", "-consul=false", NOMAD_TOKEN=tokens["one namespace"])
    assert (report.code, report.findings, report.blind) == (0, [], [])
