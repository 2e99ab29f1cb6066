"""Sidecars, natives and gateways in the catalog, through the server's and the node's own decisions."""

import pytest
from msgspec.structs import replace

from muster.acl.answers import visible
from muster.catalog.condition import observed_condition
from muster.catalog.declared import declared_services
from muster.catalog.fitness import passes_checks
from muster.control.allocations import accept_reports, stop_allocation
from muster.control.catalog_rights import rights_to_register
from muster.control.external import Registration, register_external
from muster.control.nodes import mark_down
from muster.lifecycle.actions import StopTask
from muster.lifecycle.observations import Exited, Prepared, RestartRequested, Started
from muster.model.entry import HealthCheck, Offer, Weights
from muster.model.host import Host
from muster.model.mesh_offer import OfferedProxy
from muster.model.mesh_query import MeshEndpoint, UpstreamQuery
from muster.model.network import Sandbox
from muster.model.outside import OutsideCheck
from muster.model.process import Exit
from muster.model.query import ConsulNamesQuery, EntriesQuery, MembersQuery, NamesQuery, ServiceQuery
from muster.model.report import CheckResult, TaskReport
from muster.model.silence import Silence
from muster.state.answers import answer, trigger_of, triggers_in
from muster.state.changes import Changes
from muster.state.mesh_answers import answer_upstream
from muster.wire.consul.entries import health_row
from tests.harness import jobs
from tests.harness.jobs import SECOND
from tests.unit.acl.test_consul_answers import may, rule
from tests.unit.catalog.histories import FOR_MESH
from tests.unit.control.watch import announce
from tests.unit.control.world import profile
from tests.unit.explain.asking import why
from tests.unit.history.recorded import Recorded
from tests.unit.lifecycle.scene import Scene, group_of

PROXY, SIDECAR = "connect-proxy-web", "web-sidecar-proxy"
PASSING = CheckResult(status="passing", has_passed=True)
FAILING = CheckResult(status="critical", has_passed=True, output="no")
FAR = Host(name="far", id="", address="192.0.2.9", create_index=0, modify_index=0)


def mesh_job(connect=None, group=None, task=None, **service):
    connect = connect or {"SidecarService": {}}
    fields = {"Name": "web", "PortLabel": "8080", "Tags": ["a"], "Connect": connect, **service}
    group = {"Networks": [{"Mode": "bridge"}], "Services": [fields], **(group or {})}
    return jobs.job(jobs.group(jobs.task("web", "/bin/true", **task or {}), **group))


def checked_job(**service):
    return mesh_job(Checks=[jobs.http_check(Name="up", Expose=True)], **service)


class Mesh(Recorded):
    def __init__(self, document):
        super().__init__()
        self.connect(profile("n1", **FOR_MESH))
        announce(self.decide, self.state.nodes["n1"].profile)
        self.run(document)
        (self.allocation,) = self.live()
        self.group = self.state.running_group(self.allocation)
        self.tell()

    def tell(self, tasks=(), parent=PASSING, sidecar=PASSING, **fields):
        """Returns the triggers of that commit."""
        report = self.report_of(self.allocation)
        checks = {
            key: sidecar if each.parent else parent
            for each in declared_services(self.group)
            for key in each.checks
        }
        report = replace(report, tasks=report.tasks | dict(tasks), checks=checks, **fields)
        self.decide(accept_reports, node_id="n1", reports=[report])
        marks = Changes([*self.state.service_marks, *self.state.consul_marks])
        return triggers_in([marks], self.state, self.catalog)

    @property
    def states(self):
        return [each.state for each in self.catalog.of_allocation(self.allocation.key, "all")]

    def endpoints(self, name="web"):
        return answer_upstream(self.catalog, UpstreamQuery(name))

    def rows(self, name="web", way="connect"):
        return [health_row(each) for each in self.catalog.consul.service(name, way).entries]

    def ask(self, query):
        return answer(self.shown, self.catalog, "default", query)

    def add(self, offer, *checks):
        registration = Registration(host=FAR, offer=offer, checks=checks, skip_host_update=True)
        self.decide(register_external, registration=registration)


def test_a_sidecar_is_listed_as_nomad_registers_it():
    proxy = {"Upstreams": [{"DestinationName": "db", "LocalBindPort": 5432}]}
    mesh = Mesh(checked_job(Connect={"SidecarService": {"Proxy": proxy}}, Meta={"k": "${NOMAD_JOB_NAME}"}))
    mesh.tell(variables={"": {"NOMAD_JOB_NAME": "web"}})
    parent_id, port = (
        f"_nomad-task-{mesh.allocation.key}-group-app-web-8080",
        mesh.allocation.assignment.port(PROXY),
    )
    (row,) = mesh.rows("WEB")
    assert mesh.rows(SIDECAR, "service") == [row]
    service = row["Service"]
    assert [service[key] for key in ("Kind", "ID", "Service", "Tags", "Meta", "Address", "Port")] == [
        *("connect-proxy", f"{parent_id}-sidecar-proxy", SIDECAR, ("a",)),
        *({"external-source": "nomad", "k": "web"}, "192.0.2.1", port),
    ]
    fields = ("DestinationServiceName", "DestinationServiceID", "LocalServiceAddress", "LocalServicePort")
    assert [service["Proxy"][key] for key in fields] == ["web", parent_id, "127.0.0.1", 8080]
    assert [each["DestinationName"] for each in service["Proxy"]["Upstreams"]] == ["db"]
    assert [(each["Name"], each["Type"]) for each in row["Checks"][1:]] == [
        (f"Connect Sidecar Aliasing {parent_id}", "alias"),
        ("Connect Sidecar Listening", "tcp"),
    ]
    assert mesh.endpoints() == (MeshEndpoint(id=service["ID"], address="192.0.2.1", port=port, weight=1),)


@pytest.mark.parametrize(("own", "plain", "canary"), [([], ("a",), ("new",)), (["s"], ("s",), ("s",))])
def test_it_has_its_parents_tags_unless_it_is_given_some(own, plain, canary):
    _, sidecar = declared_services(group_of(mesh_job({"SidecarService": {"Tags": own}}, CanaryTags=["new"])))
    assert (sidecar.service.tags, sidecar.service.canary_tags or sidecar.service.tags) == (plain, canary)


def test_nomads_face_shows_a_proxy_only_among_all():
    mesh = Mesh(mesh_job())
    mesh.add(
        Offer(id="p", name="p", port=1, kind="connect-proxy", proxy=OfferedProxy(destination_name="web"))
    )
    assert [each.name for each in mesh.catalog.names("default", "listed")] == ["web"]
    assert [each.name for each in mesh.ask(NamesQuery())] == ["web"]
    assert mesh.ask(MembersQuery(SIDECAR)) == ()
    assert [each.name for each in mesh.catalog.names("default", "all")] == ["p", "web", SIDECAR]
    assert [each["Cause"] for each in why(mesh, SIDECAR)["Notes"]] == ["mesh-only"]


def running(**fields):
    return TaskReport(state="running", started_at=1, **fields)


@pytest.mark.parametrize(
    ("news", "states", "cause"),
    [
        ({"parent": CheckResult()}, ["starting", "starting"], "check-pending"),
        ({"parent": FAILING}, ["failing", "failing"], "check"),
        ({"sidecar": CheckResult()}, ["ready", "starting"], "check-pending"),
        ({"sidecar": FAILING}, ["ready", "failing"], "check"),
        ({"tasks": {"web": running(withdrawal="restart")}}, ["draining", "draining"], "restarting"),
        ({"tasks": {PROXY: running(withdrawal="restart")}}, ["ready", "draining"], "restarting"),
        ({"tasks": {PROXY: TaskReport(state="pending")}}, ["ready", "starting"], "preparing"),
    ],
)
def test_it_is_an_upstream_only_while_it_and_its_parent_are_ready(news, states, cause):
    mesh = Mesh(checked_job())
    assert trigger_of("", UpstreamQuery("Web")) in mesh.tell(**news)
    assert (mesh.states, mesh.endpoints()) == (states, ())
    assert why(mesh, SIDECAR)["Instances"][0]["Cause"] == cause
    mesh.tell()
    assert len(mesh.endpoints()) == 1


@pytest.mark.parametrize(("task", "left"), [("web", []), (PROXY, ["ready"])])
def test_it_ends_with_its_parent_or_its_proxy(task, left):
    mesh = Mesh(mesh_job())
    mesh.tell({task: TaskReport(state="dead", started_at=1)})
    assert (mesh.states, mesh.rows()) == (left, [])
    assert mesh.why_gone(SIDECAR) == f'task "{task}" ended'


def test_it_follows_what_the_server_knows_of_its_parent():
    mesh = Mesh(checked_job())
    node = mesh.state.nodes["n1"].profile
    parent, _ = mesh.catalog.of_allocation(mesh.allocation.key, "all")
    check = HealthCheck(id="_service_maintenance:x", name="m", status="critical", service_id=parent.entry.id)
    announce(mesh.decide, node, checks=[OutsideCheck(check=check, serial=1)])
    assert (mesh.states, mesh.endpoints()) == (["failing", "failing"], ())
    assert why(mesh, SIDECAR)["Instances"][0]["Cause"] == "maintenance"
    announce(mesh.decide, node, checks=[OutsideCheck(check=replace(check, status="warning"), serial=2)])
    assert [each["Status"] for each in mesh.rows()[0]["Checks"]] == ["passing", "warning", "passing"]

    exposed, own = (
        mesh.allocation.assignment.port(each) for each in (mesh.group.services[0].checks[0].port_label, PROXY)
    )
    for port, states in ((exposed, ["suspect", "suspect"]), (own, ["ready", "suspect"])):
        silence = Silence(node_id="n1", unanswered={f"192.0.2.1:{port}": "refused"})
        mesh.decide(lambda *_, silence=silence: Changes([silence]))
        assert (mesh.states, mesh.endpoints()) == (states, ())


@pytest.mark.parametrize("decision", [mark_down, stop_allocation])
def test_it_is_no_upstream_from_the_commit_that_gives_its_allocation_up(decision):
    mesh = Mesh(mesh_job())
    mesh.decide(
        decision, **{"node_id": "n1"} if decision is mark_down else {"allocation_id": mesh.allocation.key}
    )
    assert mesh.endpoints() == ()


def test_a_templates_restart_is_hidden_from_templates_and_not_from_proxies():
    mesh, query = Mesh(checked_job()), ServiceQuery("web", "", ("passing",), "connect")
    before = mesh.ask(query)
    assert [each.offer.name for each in before] == [SIDECAR]
    held = {key: "passing" for each in declared_services(mesh.group) for key in each.checks}
    for task in (running(withdrawal="restart"), TaskReport(state="pending")):
        task = replace(task, restarts_for_template=True)
        mesh.tell({"web": task}, CheckResult(), CheckResult(), held_checks=held)
        assert (mesh.ask(query), mesh.endpoints()) == (before, ())
    assert trigger_of("", query) in mesh.tell({"web": TaskReport(state="pending")})
    assert mesh.ask(query) == ()


def test_a_deployment_waits_for_the_sidecar():
    mesh = Mesh(mesh_job())
    for result, is_healthy in ((CheckResult(), False), (PASSING, True)):
        mesh.tell(sidecar=result)
        assert passes_checks(mesh.group, mesh.live()[0].report) is is_healthy


def test_natives_and_outside_proxies_are_upstreams_by_their_weights():
    mesh = Mesh(mesh_job({"Native": True}, TaskName="web"))
    weights = Weights(passing=7, warning=2)
    proxy = OfferedProxy(destination_name="Web")
    offer = Offer(id="p", name="p", port=9, weights=weights, kind="connect-proxy", proxy=proxy)
    for status, expected in (("passing", [7, 1]), ("warning", [2, 1]), ("critical", [1])):
        mesh.add(offer, HealthCheck(id="c", name="c", status=status, service_id="p"))
        assert [each.weight for each in mesh.endpoints()] == expected
    assert mesh.rows()[1]["Service"]["Connect"] == {"Native": True}
    needed = rights_to_register(mesh.state, Registration(host=FAR, offer=offer, skip_host_update=True))
    assert {each.name for each in needed} == {"p", "Web"}


def test_a_gateway_is_found_by_each_service_behind_it():
    listeners = [{"Port": 80, "Protocol": "http", "Services": [{"Name": "a"}, {"Name": "b"}]}]
    mesh = Mesh(mesh_job({"Gateway": {"Ingress": {"Listeners": listeners}}}, PortLabel="80"))
    assert [each.name for each in mesh.ask(ConsulNamesQuery("ingress"))] == ["a", "b"]
    assert [each["Service"]["Kind"] for each in mesh.rows("b", "ingress")] == ["ingress-gateway"]
    assert (mesh.rows("web", "ingress"), mesh.endpoints(), mesh.endpoints("a")) == ([], (), ())
    assert ConsulNamesQuery("ingress") in mesh.tell({"web": running(withdrawal="restart")})


@pytest.mark.parametrize(("names", "count"), [(["web"], 0), ([SIDECAR], 0), (["web", SIDECAR], 1)])
def test_to_find_a_sidecar_by_its_service_takes_the_right_to_read_both(names, count):
    mesh, rights = (
        Mesh(mesh_job()),
        may(rule("node", "n1") + "".join(rule("service", each) for each in names)),
    )
    for_template, for_api = ServiceQuery("web", "", ("any",), "connect"), EntriesQuery("web", "connect")
    assert len(visible(rights, for_template, mesh.ask(for_template))) == count
    assert len(visible(rights, for_api, mesh.ask(for_api))[0].entries) == count


@pytest.mark.parametrize(
    ("restarted", "fields", "seconds"),
    [
        ("web", {}, 3),
        (PROXY, {}, 5),
        (PROXY, {"group": {"ShutdownDelay": 9 * SECOND}}, 9),
        (PROXY, {"task": {"ShutdownDelay": 8 * SECOND}}, 8),
    ],
)
def test_a_restart_withdraws_the_sidecar_and_waits_before_it_signals(restarted, fields, seconds):
    scene = Scene(mesh_job(**fields))
    for task in (PROXY, "web"):
        scene.see(Prepared(task, 0, "surroundings"), Prepared(task, 0, "proxy"))
        scene.see(Started(task, 0))
    scene.probe("passing")
    _, sidecar = declared_services(scene.now.groups[1])
    assert observed_condition(sidecar, scene.report.tasks, scene.report.checks).state == "ready"
    scene.see(RestartRequested(task=restarted, all_tasks=False))
    assert observed_condition(sidecar, scene.report.tasks, scene.report.checks).state == "draining"
    scene.see(acknowledged=scene.report)
    assert (scene.wait, scene.actions(StopTask)) == (seconds * SECOND, [])
    scene.see(after=scene.wait)
    assert [each.task for each in scene.actions(StopTask)] == [restarted]


@pytest.mark.parametrize(("is_app_dead", "stopped"), [(True, [PROXY]), (False, [])])
def test_a_sidecar_follows_its_dead_app_into_a_new_network_at_once(is_app_dead, stopped):
    scene = Scene(mesh_job(group={"ShutdownDelay": 20 * SECOND}))
    for task in (PROXY, "web"):
        scene.see(Prepared(task, 0, "surroundings", Sandbox(id="old", path="")), Prepared(task, 0, "proxy"))
        scene.see(Started(task, 0))
    if is_app_dead:
        scene.see(Exited("web", 0, Exit(code=137)))
        scene.see(Prepared("web", 1, "surroundings", Sandbox(id="new", path="")), after=scene.wait)
    else:
        scene.see(RestartRequested(task=PROXY, all_tasks=False))
    scene.see(acknowledged=scene.report)
    assert [each.task for each in scene.actions(StopTask)] == stopped
