"""One job renders the same on Muster as on real Nomad with real Consul."""

import subprocess

import pytest

from tests.harness import jobs
from tests.harness.muster import Cluster
from tests.harness.network import private_network
from tests.harness.patient import open_ward
from tests.harness.programs import require
from tests.harness.waiting import eventually

# Nomad starts a process for each template, so the cases share one.
SEPARATOR = "@@@"
OLD_CONSUL = [{"LTarget": "${attr.consul.version}", "Operand": "semver", "RTarget": ">= 1.7.0"}]
# Bridges without ports, inside the test's own network namespace.
NETWORK = [
    *(f"link add {name} type bridge" for name in ("d0", "d1")),
    *(f"addr add {address} dev d0" for address in ("10.1.2.3/16", "fd00::5/64")),
    *(f"addr add {address} dev d1" for address in ("192.168.50.4/24", "100.64.0.9/10", "11.0.0.5/24")),
    *(f"link set {name} addrgenmode none up" for name in ("d0", "d1")),
    "route add default via 192.168.50.1 dev d1",
]
KEYS = {
    "app/": b"",
    "app/a": b"1",
    "app/empty": b"",
    "app/sub/b": b"caf\xc3\xa9\n",
    "app/sub/c/d": b"3",
    "apple": b"4",
}


def outside(name, status, **fields):
    check = {"TTL": "1h", "Status": status, "Notes": "a note"}
    return {"Name": "web", "ID": name, "Port": 80, "Check": check, **fields}


OUTSIDE = [
    outside("w2", "passing", Tags=["z", "v1.2"], Meta={"zone": "a", "rank": "7"}, Address="10.0.0.2"),
    outside("w1", "passing", Tags=["z"], Weights={"Passing": 3, "Warning": 2}),
    outside("w3", "warning", Meta={"zone": "a"}),
    outside("w4", "critical", Tags=["sick"]),
    outside("w5", "passing"),  # In maintenance.
]
WORKLOAD = {
    "Name": "shop",
    "PortLabel": "http",
    "Tags": ["b", "${NOMAD_JOB_ID}"],
    "CanaryTags": ["canary"],
    "Meta": {"${NOMAD_GROUP_NAME}": "${NOMAD_ALLOC_INDEX}"},
    "Weights": {"Passing": 5},
    "TaggedAddresses": {"a": "10.0.0.1", "b": "[fd00::1]:99", "c": "${NOMAD_ADDR_http}"},
    "EnableTagOverride": True,
}


def each(call, *fields):
    return f"range {call} }}}}{' '.join(f'{{{{ {field} }}}}' for field in fields)}; {{{{ end"


INSTANCE = (
    ".Name",
    ".Node",
    ".NodeAddress",
    ".Address",
    ".Port",
    ".Tags",
    ".Status",
    ".Weights",
    ".ServiceMeta",
)
INSTANCE += (
    ".ServiceTaggedAddresses",
    ".ServiceMeta.absent",
    ".ServiceTaggedAddresses.a.Port",
    "len .NodeID",
)
CHECK = (
    ".Node",
    ".CheckID",
    ".Name",
    ".Status",
    ".Notes",
    ".ServiceID",
    ".ServiceName",
    ".ServiceTags",
    ".Type",
)
SERVICES = ("web", "WEB", "z.web", "Z.web", "v1.2.web", "sick.web", "sick.web|any", "web@dc1", "none", "")
FILTERS = ("any", "warning", "critical", "maintenance", "passing,warning")
OURS = 'if in (sprig_list "web" "shop") '
ACTIONS = [
    each('service "web|any"', ".ID", *INSTANCE),
    each('service "shop"', *INSTANCE, 'printf "%T %T %+v" . .Weights .Weights'),
    'range service "v1.2.web" }}{{ ' + each(".Checks", *CHECK) + " }}{{ end",
    *(each(f'service "{name}"', ".ID") for name in (*SERVICES, "z.web@dc1~_agent|passing")),
    *(each(f'service "web" "{name}"', ".ID") for name in FILTERS),
    each('$key, $all := service "web|any" | byTag', "$key", "len $all"),
    each('$key, $all := service "web|any" | byMeta "zone,rank|int"', "$key", "len $all"),
    each('$key, $all := service "web|any" | byPort', "$key", "len $all"),
    f'range services "@dc1" }}}}{{{{ {OURS}.Name }}}}{{{{ toJSON . }}}}{{{{ end }}}}{{{{ end',
    "(services | byTag).sick | toJSON",
    each("nodes", ".Node", ".Address", ".Datacenter", ".TaggedAddresses.lan", ".Meta.absent", "len .ID"),
    'with node }}{{ .Node.Node }}{{ end }} {{ with node "consul-1@dc1" }}{{ .Node.Address }}{{ end',
    'with node "none" }}{{ not .Node }}{{ end',
    f"with node }}}}{{{{ range .Services }}}}{{{{ {OURS}.Service }}}}"
    "{{ .Service }} {{ .Tags }} {{ .Meta }} {{ .Port }} {{ .Address }} "
    "{{ .EnableTagOverride }}; {{ end }}{{ end }}{{ end",
    "datacenters }} {{ datacenters true | toJSON",
    *(f'key "{path}"' for path in ("app/a", "/app/a@dc1", "app/empty", "app/sub/b", "")),
    *(f'keyExists "{path}" }}}} {{{{ keyOrDefault "{path}" "d"' for path in ("app/a", "app/empty", "no", "")),
    *(
        each(f'{function} "{prefix}"', ".Path", ".Key", ".Value", ".Flags", ".LockIndex", ".Session")
        for function in ("ls", "tree")
        for prefix in ("app", "/app/", "app/sub@dc1", "ap", "/", "", "none")
    ),
    each('safeLs "app/"', ".Key"),
    each('safeTree "app/"', ".Key"),
    'tree "app/" | explode | toJSON',
    'range $folder, $pairs := tree "app/" | byKey }}{{ $folder }}: {{ '
    + each("$key, $pair := $pairs", "$key", ".Key", ".Path")
    + " }}{{ end",
]
ATTRIBUTES = "address name type string host netmask network mask_bits size first_usable last_usable hex"
STAGES = [
    *(f'sort "{order}"' for order in ("name", "-name", "type", "default", "type,-size", "type,address")),
    *(
        f'include "flags" "{flags}"'
        for flags in ("forwardable", "loopback|up", "global unicast", "multicast")
    ),
    *(f'include "rfc" "{number}"' for number in ("1918", "4193", "6598", "6890")),
    'include "network" "10.0.0.0/8|192.168.0.0/16"',
    *('include "size" "24"', 'include "address" "^10"', 'exclude "type" "IPv6"', 'exclude "name" "^d"'),
    *("offset 1 | limit 2", "offset -1", 'unique "name"'),
]
PIPELINES = [
    *("GetPrivateIP", "GetPrivateIPs", "GetPublicIP", "GetPublicIPs", 'GetInterfaceIPs "d"'),
    *(f'GetInterfaceIP "{name}"' for name in ("d0", "d", "lo", "none")),
    *(f'Get{kind}Interfaces | join "address" " "' for kind in ("Private", "Public", "Default")),
    *(f'GetAllInterfaces | join "{attribute}" ","' for attribute in ATTRIBUTES.split()),
    *(f'GetAllInterfaces | {stage} | join "address" ","' for stage in STAGES),
    'GetAllInterfaces | attr "flags"',
    'GetAllInterfaces | include "name" "none" | attr "address"',
    'GetPrivateInterfaces | include "network" "192.168.50.0/24" | attr "name"',
]
CASES = [f"{{{{ {action} }}}}" for action in (*ACTIONS, *(f"sockaddr `{each}`" for each in PIPELINES))]


def render_on(nomad, consul, data):
    for path, value in KEYS.items():
        consul.put(f"/v1/kv/{path}?flags={len(path)}", value)
    for service in OUTSIDE:
        consul.put("/v1/agent/service/register", service)
    consul.put("/v1/agent/service/maintenance/w5?enable=true")

    def run(name, task_fields, **group_fields):
        task = jobs.task("task", require("sleep"), "600", **task_fields)
        group = jobs.group(task, Constraints=OLD_CONSUL, **group_fields)
        nomad.post("/v1/jobs", {"Job": jobs.job(group, name=name)})

    run("shop", {}, Services=[WORKLOAD], Networks=[{"ReservedPorts": [{"Label": "http", "Value": 8080}]}])
    eventually(lambda: consul.get("/v1/health/service/shop?passing"), timeout=60)
    eventually(lambda: len(consul.get("/v1/health/checks/web")) == len(OUTSIDE) + 1)
    run("reader", {"Templates": [{"EmbeddedTmpl": SEPARATOR.join(CASES), "DestPath": "local/out"}]})

    def rendered():
        for allocation in nomad.get("/v1/job/reader/allocations"):
            if allocation["ClientStatus"] == "failed":
                pytest.fail(
                    str([event["DisplayMessage"] for event in allocation["TaskStates"]["task"]["Events"]])
                )
        return "".join(file.read_text() for file in data.glob("alloc/*/task/local/out"))

    return dict(zip(CASES, eventually(rendered, timeout=60, interval=0.1).split(SEPARATOR), strict=True))


@pytest.fixture(scope="module")
def renders(tmp_path_factory):
    with private_network():
        for command in NETWORK:
            subprocess.run([require("ip"), *command.split()], check=True)
        with open_ward(tmp_path_factory.mktemp("nomad")) as ward:
            consul = ward.start_consul("127.0.0.1")
            server = ward.start_nomad_server("127.0.0.2")
            client = ward.start_nomad_client(server, "127.0.0.3", consul)
            theirs = render_on(server.api, consul.api, client.data)
        cluster = Cluster(tmp_path_factory.mktemp("muster"))
        try:
            agent = cluster.add(consul.name, server={}, client={}).start()
            return render_on(agent.api, agent.consul, agent.data), theirs
        finally:
            cluster.close()


def test_every_case_renders_alike(renders):
    ours, theirs = renders
    assert {case: (ours[case], theirs[case]) for case in CASES if ours[case] != theirs[case]} == {}
