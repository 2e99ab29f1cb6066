"""What admission says of networks, ports and address modes."""

import pytest

from muster.jobspec.admit import admit_job
from muster.jobspec.errors import JobError
from tests.unit.jobspec.documents import TCP_CHECK, document, task_document
from tests.unit.placement.support import network


def bridge(**fields):
    return {"group": {"Networks": [{"Mode": "bridge", "DynamicPorts": [{"Label": "http"}], **fields}]}}


def old(name="server", *services, **ports):
    listed = [{"Name": "api", **each} for each in services]
    return task_document(name, Resources={"Networks": network(**ports)}, Services=listed)


def tasks(*each, **fields):
    return {"group": {"Tasks": list(each), **fields}}


def container(**service):
    return {
        "task": {"Driver": "docker", "Config": {"image": "web"}, "Services": [{"Name": "api", **service}]}
    }


ACCEPTED = [
    bridge(Hostname="db-${NOMAD_ALLOC_INDEX}.test"),
    bridge(
        DNS={
            "Servers": ["::1", "${attr.unique.network.ip-address}"],
            "Searches": ["."],
            "Options": ["ndots:2"],
        }
    ),
    bridge(DynamicPorts=[{"Label": "a", "To": 80}, {"Label": "b", "To": 80}, {"Label": "c", "To": -1}]),
    bridge() | {"service": {"AddressMode": "alloc", "PortLabel": "80"}, "check": {"AddressMode": "alloc"}},
    container(AddressMode="driver", PortLabel="80", Checks=[TCP_CHECK | {"AddressMode": "driver"}]),
    tasks(old("a", {"PortLabel": "db"}, db=0), old("b", {"PortLabel": "db"}, db=0)),
    tasks(old(db=0), Services=[{"Name": "api", "PortLabel": "db"}]),
    tasks(old("a", db=0), old("b", db=0), Services=[{"Name": "api", "PortLabel": "db", "TaskName": "b"}]),
]
REFUSED = [
    ({"port": {"To": -2}}, "to must be from 1 to 65535, or -1"),
    ({"port": {"To": 65536}}, "to must be from 1 to 65535, or -1"),
    (bridge(Hostname="a..b"), 'hostname "a..b" must be labels'),
    (tasks(old(http=0)), '"http" is already defined in the group'),
    (tasks(old("a", x=80), old("b", x=80)), '80 is already taken by port "x" of task "a"'),
    (tasks(old(x=80), Networks=network(y=80)), '80 is already taken by port "y"'),
    (tasks(old("a", db=0), old("b", {"PortLabel": "db"})), '"db" belongs to task "a"'),
    (bridge() | {"service": {"AddressMode": "driver"}}, "only for a task's service"),
    (bridge() | container(AddressMode="alloc"), "only for a group's service"),
    (container(AddressMode="host", PortLabel="80"), "may be a number only"),
    (container(AddressMode="driver", PortLabel="80", Checks=[TCP_CHECK]), "may be a number only"),
]
REFUSED_ONLY_HERE = [
    (bridge(Mode="brigde"), 'Did you mean "bridge"?'),
    (bridge(Mode="cni/flannel"), '"cni/flannel" is not supported'),
    (bridge(CNI={"Args": {"a": "b"}}), "cni"),
    (bridge(Hostname="a\n192.0.2.1 bank.test"), "must be labels"),
    (bridge(DNS={"Servers": ["dns.test"]}), "is not an IP address"),
    (bridge(DNS={"Servers": ["fe80::1%a\nsearch b"]}), "is not an IP address"),
    (bridge(DNS={"Servers": ["${meta.dns} b"]}), "is not an IP address"),
    (bridge(DNS={"Servers": ["::1"] * 33}), "at most 32 entries"),
    (bridge(DNS={"Searches": ["a b"]}), "must be labels"),
    (bridge(DNS={"Options": ["rotate\nnameserver ::1"]}), "is not one option"),
    (bridge() | {"service": {"AddressMode": "alloc_ipv6"}}, "which is not supported"),
    (bridge(Mode="none") | {"service": {"AddressMode": "alloc"}}, 'set mode = "bridge"'),
    (
        tasks(old("a", db=0), old("b", db=0), Services=[{"Name": "api", "PortLabel": "db"}]),
        "of several tasks",
    ),
]
WARNED = [
    (bridge(MBits=10), "mbits has been deprecated"),
    (tasks(old(db=0)), "task network resources have been deprecated"),
    (bridge(Mode="host", Hostname="a"), "hostname has no effect"),
    (bridge(Mode="none"), "nothing outside can reach"),
    (bridge() | {"service": {"AddressMode": "alloc", "PortLabel": "80"}, "check": {}}, "port 80 of the host"),
]


@pytest.mark.parametrize("fields", ACCEPTED)
def test_accepted(fields):
    assert [each for each in admit_job(document(**fields)).warnings if "deprecated" not in each] == []


@pytest.mark.parametrize(("fields", "problem"), REFUSED + REFUSED_ONLY_HERE)
def test_refused_with_the_cause(fields, problem):
    with pytest.raises(JobError) as caught:
        admit_job(document(**fields))
    (found,) = caught.value.problems
    assert problem in found


@pytest.mark.parametrize(("fields", "warning"), WARNED)
def test_warned(fields, warning):
    (found,) = admit_job(document(**fields)).warnings
    assert warning in found
