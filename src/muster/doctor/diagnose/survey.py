"""Reads the clusters in bulk: a few requests for each job and each service, and none for an instance.

The lists are read at different moments and may be filtered, so they only raise suspicions.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from muster.doctor.diagnose import consul_records, nomad_records
from muster.doctor.diagnose.consul_facts import AgentFacts, ConsulFacts
from muster.doctor.diagnose.facts import Facts
from muster.doctor.diagnose.nomad_facts import NomadFacts
from muster.doctor.diagnose.preflight import Preflight
from muster.doctor.diagnose.scope import Scope, allows
from muster.doctor.diagnose.source import Item, Result, UnknownError


class Workload(NamedTuple):
    region: str
    allocation: nomad_records.AllocationStub | nomad_records.Allocation
    group: nomad_records.Group | None  # None if it has finished, or its job could not be read.
    node_status: str


class Catalog(NamedTuple):
    entries: list[consul_records.Entry]
    checks: Sequence[consul_records.CheckStub]


@dataclass
class Survey:
    workloads: dict[str, Workload] = field(default_factory=dict)
    nomad_entries: dict[str, list[nomad_records.Entry]] = field(default_factory=dict)  # By region.
    catalogs: dict[str, Catalog] = field(default_factory=dict)  # By datacenter.
    own_checks: list[consul_records.Check] = field(default_factory=list)  # As the doctor's agent has them.
    consul_clients: set[str] | None = None  # With -datacenter: the ids of Nomad's nodes that use it.
    # The providers and names whose lists could not be read, with "" for all of a provider's.
    unread: set[tuple[str, str]] = field(default_factory=set)
    failures: list[tuple[str, str]] = field(default_factory=list)  # Why, and what.
    gaps: list[str] = field(default_factory=list)
    sees_all_jobs: bool = True


def take_survey(facts: Facts, scope: Scope, preflight: Preflight) -> Survey:
    return _Surveyor(facts, scope, preflight).run()


class _Surveyor:
    def __init__(self, facts: Facts, scope: Scope, preflight: Preflight) -> None:
        self._facts, self._scope, self._preflight = facts, scope, preflight
        self._survey = Survey(sees_all_jobs=preflight.sees_all_jobs and not (scope.namespaces or scope.jobs))
        self._node_names = scope.nodes
        if scope.local_host:
            own = facts.layout.own_agent
            self._node_names = (own.node_name if own else scope.local_host,)
        self._consul_nodes = set(self._node_names)
        self._matched: set[tuple[str, str]] = set()  # The filters that have matched something.

    def run(self) -> Survey:
        survey = self._survey
        for region in self._preflight.regions:
            try:
                self._read_region(self._facts.nomad(region))
            except UnknownError as error:
                survey.failures.append((str(error), f'the region "{region}"'))
                survey.unread.add(("nomad", ""))
                survey.sees_all_jobs = False
        for datacenter in self._preflight.datacenters:
            try:
                self._read_datacenter(self._facts.consul(datacenter))
            except UnknownError as error:
                survey.failures.append((str(error), f'the datacenter "{datacenter}"'))
        if any(
            allows(self._scope.datacenters, name) and name not in survey.catalogs
            for name in self._facts.layout.datacenters
        ):
            survey.unread.add(("consul", ""))
        if survey.catalogs:
            with suppress(UnknownError):
                survey.own_checks = list(AgentFacts(self._facts.source).checks().values())
        self._note_idle_filters()
        return survey

    def _read_region(self, nomad: NomadFacts) -> None:
        statuses = {node.id: node.status for node in nomad.nodes()}
        picked = self._pick_nodes(nomad) if self._node_names else None
        found = self._read_jobs(nomad) if picked is None else self._read_nodes(nomad, picked)
        for allocation, group in found:
            status = statuses.get(allocation.node_id, "")
            self._survey.workloads[allocation.id] = Workload(nomad.region, allocation, group, status)
        if self._scope.datacenters:
            clients = [nomad.nodes_with("consul.datacenter", name) for name in self._scope.datacenters]
            self._survey.consul_clients = {node.id for each in clients for node in each} | (
                self._survey.consul_clients or set()
            )

        names = [
            name for namespace in self._scope.namespaces or ("*",) for name in nomad.service_names(namespace)
        ]
        wanted = [each for each in names if allows(self._scope.services, each[1])]
        lists = self._each(
            lambda each: nomad.entries(*each), wanted, lambda each: self._unread("nomad", each[1])
        )
        entries = [entry for each in lists for entry in each]
        if picked is not None or self._scope.jobs:
            entries = [
                each
                for each in entries
                if (picked is None or each.node_id in picked)
                and self._scope.has_job(each.namespace, each.job_id)
            ]
            self._matched |= {("job", each.job_id) for each in entries}
        self._survey.nomad_entries[nomad.region] = entries
        self._matched |= {("service", name) for _, name in names} | {("namespace", name) for name, _ in names}

    def _pick_nodes(self, nomad: NomadFacts) -> set[str]:
        picked = set()
        for name in self._node_names:
            found = [
                node
                for node in nomad.nodes()
                if node.name == name or (len(name) >= 8 and node.id.startswith(name))
            ]
            if self._preflight.datacenters:
                found += nomad.nodes_with("unique.consul.name", name)
            for stub in found:
                picked.add(stub.id)
                self._matched.add(("node", name))
                if node := nomad.node(stub.id):
                    self._consul_nodes.add(node.consul.consul_name)
        return picked

    def _read_nodes(
        self, nomad: NomadFacts, node_ids: set[str]
    ) -> list[tuple[nomad_records.Allocation, nomad_records.Group | None]]:
        found = [each for node_id in sorted(node_ids) for each in nomad.node_allocations(node_id)]
        if self._scope.jobs or self._scope.namespaces:
            self._list_jobs(nomad)
        return [(each, each.group) for each in found if self._scope.has_job(each.namespace, each.job_id)]

    def _list_jobs(self, nomad: NomadFacts) -> list[nomad_records.JobStub]:
        jobs = [job for namespace in self._scope.namespaces or ("*",) for job in nomad.jobs(namespace)]
        self._matched |= {("job", job.id) for job in jobs} | {("namespace", job.namespace) for job in jobs}
        return jobs

    def _read_jobs(
        self, nomad: NomadFacts
    ) -> list[tuple[nomad_records.AllocationStub, nomad_records.Group | None]]:
        # With a filter, Consul's entries are matched to jobs by allocation and name, so dead jobs count too.
        with_finished = not self._survey.sees_all_jobs
        jobs = self._list_jobs(nomad)

        def read(
            job: nomad_records.JobStub,
        ) -> list[tuple[nomad_records.AllocationStub, nomad_records.Group | None]]:
            found = [
                each
                for each in nomad.job_allocations(job.namespace, job.id)
                if with_finished or not each.is_finished
            ]
            # Old versions drop out of a job's history, and stay in the allocations that run them.
            groups: dict[tuple[int, str], nomad_records.Group] = {}
            versions = set()
            for each in found:
                if each.job_version not in versions and (whole := nomad.allocation(each.id)) and whole.job:
                    versions.add(each.job_version)
                    groups |= {(each.job_version, group.name): group for group in whole.job.task_groups}
            return [(each, groups.get((each.job_version, each.task_group))) for each in found]

        wanted = [
            job
            for job in jobs
            if (with_finished or job.status != "dead") and self._scope.has_job(job.namespace, job.id)
        ]
        return [pair for each in self._each(read, wanted, lambda job: f'the job "{job.id}"') for pair in each]

    def _read_datacenter(self, consul: ConsulFacts) -> None:
        if self._scope.services:
            self._matched |= {("service", name) for name in consul.service_names()}
        if self._node_names:
            catalog = self._read_consul_nodes(consul)
        else:
            names = [name for name in consul.service_names() if allows(self._scope.services, name)]
            lists = self._each(consul.entries, names, lambda name: self._unread("consul", name))
            catalog = Catalog([entry for each in lists for entry in each], consul.checks())
            if consul.lists_were_filtered():
                self._survey.gaps.append("Consul says that its token may not read some services or nodes")
        self._survey.catalogs[consul.datacenter] = catalog

    def _read_consul_nodes(self, consul: ConsulFacts) -> Catalog:
        entries: list[consul_records.Entry] = []
        checks: list[consul_records.CheckStub] = []
        for name in sorted(filter(None, self._consul_nodes)):
            if node := consul.node(name):
                services = [
                    each
                    for each in (node.services or {}).values()
                    if allows(self._scope.services, each.service)
                ]
                entries += [consul_records.Entry(name, each.id, each.service, each.meta) for each in services]
                checks += consul.node_checks(name)
                self._matched.add(("node", name))
        return Catalog(entries, checks)

    def _each(
        self, read: Callable[[Item], Result], items: Iterable[Item], on_failure: Callable[[Item], str]
    ) -> list[Result]:
        def attempt(item: Item) -> list[Result]:
            try:
                return [read(item)]
            except UnknownError as error:
                self._survey.failures.append((str(error), on_failure(item)))
                return []

        return [result for each in self._facts.source.each(attempt, items) for result in each]

    def _unread(self, provider: str, name: str) -> str:
        self._survey.unread.add((provider, name))
        return f'the service "{name}"'

    def _note_idle_filters(self) -> None:
        """A misspelt filter must not pass for a clean bill of health."""
        scope, survey = self._scope, self._survey
        if scope.services:
            groups = {id(each.group): each.group for each in survey.workloads.values() if each.group}
            owners = [owner for group in groups.values() for owner in group.owners]
            self._matched |= {("service", each.name) for owner in owners for each in owner.services or ()}
        filters = {
            "node": self._node_names,
            "namespace": scope.namespaces,
            "job": scope.jobs,
            "service": scope.services,
        }
        for noun, names in filters.items():
            for name in names:
                if self._preflight.regions and (noun, name) not in self._matched:
                    survey.failures.append((f'nothing was found for the {noun} "{name}"', ""))
