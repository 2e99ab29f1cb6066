"""Real Nomad and Muster's engine render the same templates from the same services."""

from datetime import datetime

import pytest

from muster.model.query import Member, MembersQuery, NamesQuery, ServiceName
from muster.template.environment_file import parse_environment_file
from muster.template.parser import parse_template
from muster.template.render import render
from tests.harness.network import private_network
from tests.harness.nomad import real_nomad
from tests.harness.programs import require
from tests.harness.waiting import eventually
from tests.unit.template.cases import ENVIRONMENT, ENVIRONMENT_FILE, REFUSED, RENDERED

# Nomad starts a process for each template, so many cases share one.
SEPARATOR = "@@@"
WEB_INSTANCES = 6
PORTS = "{{ .Port }} {{ end }}"
CATALOG_TEMPLATES = [
    '{{ range nomadService "web" }}{{ .ID }} {{ .Name }} {{ .Node }} {{ .Address }} {{ .Port }} '
    "{{ .Datacenter }} {{ .Tags }} {{ .JobID }} {{ .AllocID }}\n{{ end }}",
    '{{ range nomadService "db" }}{{ . }} {{ printf "%v %+v %T" . . . }} {{ toTOML . }}{{ end }}',
    '{{ nomadService "web" | toJSON }} {{ nomadService "web" | toYAML }} {{ nomadService "none" | toJSON }}',
    '{{ range nomadService "none" }}some{{ else }}none{{ end }}',
    '{{ range nomadService "v1.0.web" }}' + PORTS,
    '{{ range nomadService "web" }}{{ .Tags | join "," }} {{ .Tags | contains "v1.1" }} {{ end }}',
    *(f'{{{{ range nomadService {count} "key-{count}" "web" }}}}{PORTS}' for count in (0, 1, 2, 5, 6, 99)),
    '{{ range nomadService 2 (env "NOMAD_ALLOC_ID") "web" }}' + PORTS,
    '{{ range nomadService 4 "key" "v1.1.web" }}' + PORTS,
    '{{ range $tag, $all := nomadService "web" | byTag }}{{ $tag }}={{ len $all }} {{ end }}',
    '{{ range $port, $all := nomadService "web" | byPort }}{{ $port }}={{ len $all }} {{ end }}',
    "{{ nomadServices | toJSON }} {{ range nomadServices }}{{ . }}{{ nomadService .Name | len }}{{ end }}",
]
TIME_LAYOUT = (
    "2006 06 January Jan 1 01 Monday Mon 2 _2 02 002 __2 15 3 03 4 04 5 05 PM pm MST Z07:00 -0700 -07"
)
TIME_TEMPLATE = f'{{{{ timestamp "2006-01-02T15:04:05.000000Z07:00|{TIME_LAYOUT} .000 ,999" }}}}'
DELIMITED_TEMPLATE = '{{ kept }} [[- env "FOO" -]] [[/* gone */]]!'


def task(command, arguments=(), templates=()):
    return {
        "Name": "task",
        "Driver": "raw_exec",
        "Config": {"command": command, "args": list(arguments)},
        "Env": ENVIRONMENT,
        "Resources": {"CPU": 1, "MemoryMB": 32},
        "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1, "Disabled": True},
        "Templates": [{"ChangeMode": "noop", **template} for template in templates],
    }


def group(name, only_task, **more):
    return {
        "Name": name,
        "Tasks": [only_task],
        "EphemeralDisk": {"SizeMB": 10},
        "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
        "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
        **more,
    }


def run_batch(nomad, name, groups):
    """The job's allocations, once all have ended."""

    def ended():
        allocations = nomad.api.get(f"/v1/job/{name}/allocations")
        assert [one["ClientStatus"] in ("complete", "failed") for one in allocations] == [True] * len(groups)
        return allocations

    nomad.api.post("/v1/jobs", {"Job": {"ID": name, "Type": "batch", "TaskGroups": groups}})
    return eventually(ended, timeout=150, interval=0.2)


@pytest.fixture(scope="module")
def nomad(tmp_path_factory):
    with private_network(), real_nomad(tmp_path_factory.mktemp("nomad")) as agent:
        yield agent


@pytest.fixture(scope="module")
def answers(nomad):
    """Runs the services, and gives what Nomad's API lists in the form that the engine takes."""
    services = [
        {
            "Name": "web",
            "Provider": "nomad",
            "PortLabel": f"p{number}",
            "Tags": ["z", f"v1.{number % 2}", "a"],
        }
        for number in range(WEB_INSTANCES)
    ]
    network = {"DynamicPorts": [{"Label": service["PortLabel"]} for service in services]}
    services.append({"Name": "db", "Provider": "nomad"})
    listed = group("listed", task(require("sleep"), ["600"]), Networks=[network], Services=services)
    nomad.api.post("/v1/jobs", {"Job": {"ID": "listed", "TaskGroups": [listed]}})
    eventually(
        lambda: len(nomad.api.get("/v1/service/web")) == WEB_INSTANCES and nomad.api.get("/v1/service/db")
    )

    def members(name):
        return tuple(
            Member(
                id=entry["ID"],
                name=entry["ServiceName"],
                node_id=entry["NodeID"],
                datacenter=entry["Datacenter"],
                job_id=entry["JobID"],
                allocation_id=entry["AllocID"],
                address=entry["Address"],
                port=entry["Port"],
                tags=tuple(entry["Tags"] or ()),
            )
            for entry in sorted(nomad.api.get(f"/v1/service/{name}"), key=lambda entry: entry["ID"])
        )

    names = sorted(nomad.api.get("/v1/services")[0]["Services"], key=lambda entry: entry["ServiceName"])
    return {
        NamesQuery(): tuple(
            ServiceName(name=one["ServiceName"], tags=tuple(one["Tags"] or ())) for one in names
        ),
        **{MembersQuery(name): members(name) for name in ("web", "db", "none")},
    }


@pytest.fixture(scope="module")
def files(nomad, answers):
    """What Nomad rendered, by the file's name, and the environment that the task was given."""
    templates = {
        "cases": {"EmbeddedTmpl": SEPARATOR.join(RENDERED)},
        "catalog": {"EmbeddedTmpl": SEPARATOR.join(CATALOG_TEMPLATES)},
        "time": {"EmbeddedTmpl": TIME_TEMPLATE},
        "delimited": {"EmbeddedTmpl": DELIMITED_TEMPLATE, "LeftDelim": "[[", "RightDelim": "]]"},
        "variables": {"EmbeddedTmpl": ENVIRONMENT_FILE, "Envvars": True},
    }
    # No shell runs `env`, as one would drop the names that it cannot use itself.
    blocks = [{"DestPath": f"local/{name}", **template} for name, template in templates.items()]
    printer = task(require("env"), ["-0"], blocks) | {"LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1}}
    [allocation] = run_batch(nomad, "rendered", [group("rendered", printer)])
    assert allocation["ClientStatus"] == "complete", allocation["TaskStates"]

    def read(path):
        reply = nomad.api.request("GET", f"/v1/client/fs/cat/{allocation['ID']}?path={path}")
        assert reply.status == 200, reply.text
        return reply.text

    printed = eventually(lambda: read("alloc/logs/task.stdout.0"))
    environment = dict(entry.split("=", 1) for entry in printed.split("\0") if entry)
    return {name: read(f"task/local/{name}") for name in templates} | {"environment": environment}


def test_nomad_renders_the_cases_as_the_unit_tests_expect(files):
    assert dict(zip(RENDERED, files["cases"].split(SEPARATOR), strict=True)) == RENDERED


@pytest.mark.parametrize("position", range(len(CATALOG_TEMPLATES)))
def test_services_render_alike(files, answers, position):
    template = parse_template(CATALOG_TEMPLATES[position])
    ours = render(template, environment=files["environment"], answers=answers, now_ns=0)
    assert ours.text == files["catalog"].split(SEPARATOR)[position]


def test_time_layouts_render_alike(files):
    moment = datetime.fromisoformat(files["time"].partition("|")[0])
    now_ns = int(moment.replace(microsecond=0).timestamp()) * 10**9 + moment.microsecond * 1000
    assert (
        render(parse_template(TIME_TEMPLATE), environment={}, answers={}, now_ns=now_ns).text == files["time"]
    )


def test_other_delimiters_render_alike(files):
    template = parse_template(DELIMITED_TEMPLATE, "[[", "]]")
    assert render(template, environment=ENVIRONMENT, answers={}, now_ns=0).text == files["delimited"]


def test_an_environment_file_sets_the_same_variables(files):
    theirs = {name: value for name, value in files["environment"].items() if name.startswith("T_")}
    assert parse_environment_file(files["variables"]) == theirs


def test_nomad_refuses_the_cases_that_the_unit_tests_expect_to_fail(nomad):
    sources = {f"case-{position}": source for position, source in enumerate(REFUSED)}
    groups = [
        group(name, task(require("true"), templates=[{"EmbeddedTmpl": source, "DestPath": "local/out"}]))
        for name, source in sources.items()
    ]
    accepted = [
        sources[allocation["TaskGroup"]]
        for allocation in run_batch(nomad, "refused", groups)
        if not any(
            "Template failed" in event["DisplayMessage"]
            for event in allocation["TaskStates"]["task"]["Events"]
        )
    ]
    assert accepted == []
