"""Compares the lists of a survey, and names whatever deserves a closer look."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from muster.doctor.diagnose.consul_records import Entry
from muster.doctor.diagnose.ids import CHECK_PREFIX, agent_role, allocation_of, is_nomads, tail_of
from muster.doctor.diagnose.presence import Expected, best_match, expectations, matches
from muster.doctor.diagnose.scope import Scope, allows
from muster.doctor.diagnose.subject import (
    Absence,
    ConsulChecks,
    ConsulEntry,
    ConsulNode,
    NomadEntry,
    Subject,
    WaitingTask,
)
from muster.doctor.diagnose.survey import Catalog, Survey, Workload
from muster.model.entry import SERF_CHECK

# A healthy server has an entry each for HTTP, RPC and gossip.
_AGENT_ENTRIES = {"client": 1, "server": 3}


class _Wishes(NamedTuple):
    """What all allocations of one group have in common while they are in one state."""

    expected: list[Expected]
    by_tail: dict[str, Expected | None]  # Filled as tails are met.
    required: list[Expected]
    waiting_tasks: list[str]


class Screen:
    def __init__(self, survey: Survey, scope: Scope, audits_consul: bool) -> None:
        self._survey, self._scope, self._audits_consul = survey, scope, audits_consul
        self._tails: defaultdict[str, list[str]] = defaultdict(list)  # Of both catalogs, by allocation.
        shared: dict[object, _Wishes] = {}
        self._wishes = {key: _wishes_of(each, shared) for key, each in survey.workloads.items()}
        self._declared_names = {each.name for wishes in shared.values() for each in wishes.expected}
        self.passed_over = 0  # Consul's entries that could not be tied to a chosen job.
        self.failures: list[tuple[str, str]] = []

    def suspects(self) -> list[Subject]:
        found: list[Subject] = list(self._nomad_entries())
        for datacenter, catalog in self._survey.catalogs.items():
            found += self._consul_catalog(datacenter, catalog)
        found += self._workloads()
        return list(dict.fromkeys(found))

    def _nomad_entries(self) -> Iterator[Subject]:
        for region, entries in self._survey.nomad_entries.items():
            for entry in entries:
                if entry.mirrored:
                    continue
                if allocation_of(entry.id) and not self._account_for(entry.alloc_id, entry.id):
                    yield NomadEntry(region, entry.namespace, entry.service_name, entry.id)

    def _account_for(self, allocation_id: str, service_id: str) -> Expected | None:
        """Notes that the entry is listed, and returns what entitles it to be."""
        tail = tail_of(service_id)
        self._tails[allocation_id].append(tail)
        wishes = self._wishes.get(allocation_id)
        if wishes is None:
            return None
        if tail not in wishes.by_tail:
            found = best_match(wishes.expected, tail)
            wishes.by_tail[tail] = found if found and found.presence != "forbidden" else None
        return wishes.by_tail[tail]

    def _consul_catalog(self, datacenter: str, catalog: Catalog) -> Iterator[Subject]:
        is_dead = {each.node: each.is_critical for each in catalog.checks if each.check_id == SERF_CHECK}
        checks = [each for each in catalog.checks if each.check_id.startswith(CHECK_PREFIX)]
        check_counts = Counter((each.node, each.service_id) for each in checks)
        on_agent = {(each.node, each.check_id): each.is_critical for each in self._survey.own_checks}
        doubtful = {
            (each.node, each.service_id)
            for each in checks
            if each.is_critical or on_agent.get((each.node, each.check_id))
        }
        whole_nodes = self._survey.sees_all_jobs and not self._scope.services
        agent_entries: defaultdict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in catalog.entries:
            place = (entry.node, entry.service_id)
            check_count = check_counts.pop(place, 0)
            if entry.is_mirrored:
                continue
            allocation_id = allocation_of(entry.service_id)
            expected = self._account_for(allocation_id, entry.service_id) if allocation_id else None
            if is_dead.get(entry.node) and whole_nodes:
                if is_nomads(entry.service_id):
                    yield ConsulNode(datacenter, entry.node)
            elif not allocation_id:
                if role := agent_role(entry.service_id):
                    agent_entries[entry.node, role].append(entry)
            elif not expected or is_dead.get(entry.node, True):
                if self._may_be_in_scope(allocation_id, entry.service_name):
                    yield ConsulEntry(datacenter, *place)
                else:
                    self.passed_over += 1
            elif expected.presence == "required" and (
                place in doubtful or check_count > expected.check_count
            ):
                yield ConsulChecks(datacenter, *place, entry.service_name)
        if not self._survey.sees_all_jobs:
            return
        for (node, role), entries in agent_entries.items():
            if len(entries) > _AGENT_ENTRIES[role]:
                yield from (ConsulEntry(datacenter, node, each.service_id) for each in entries)
        for check in checks:
            name = check.service_name
            is_read = allows(self._scope.services, name) and ("consul", name) not in self._survey.unread
            if (check.node, check.service_id) in check_counts and is_read:
                yield ConsulChecks(datacenter, check.node, check.service_id, name)

    def _may_be_in_scope(self, allocation_id: str, name: str) -> bool:
        """Consul does not say whose an entry is. Where only some jobs were read, its name has to."""
        return self._survey.sees_all_jobs or allocation_id in self._wishes or name in self._declared_names

    def _workloads(self) -> Iterator[Subject]:
        for allocation_id, wishes in self._wishes.items():
            tails = self._tails.get(allocation_id, ())
            for expected in wishes.required:
                if expected.tail in tails or any(matches(expected.tail, tail) for tail in tails):
                    continue
                workload = self._survey.workloads[allocation_id]
                if self._would_have_seen(expected, workload):
                    yield Absence(workload.region, allocation_id, expected.tail)
            for task in wishes.waiting_tasks:
                yield WaitingTask(self._survey.workloads[allocation_id].region, allocation_id, task)

    def _would_have_seen(self, expected: Expected, workload: Workload) -> bool:
        survey, name = self._survey, f'the service "{expected.name}"'
        unread = {name for provider, name in survey.unread if provider == expected.provider}
        if not allows(self._scope.services, expected.name):
            return False
        if "" in unread or any(matches(expected.name, each) for each in unread):
            return False
        if expected.provider != "consul":
            return True
        if self._scope.consul == "off":
            return False
        if not self._audits_consul:
            reason = "jobs use Consul, which was not audited; set CONSUL_HTTP_ADDR, or give -consul=false"
            self.failures.append((reason, name))
            return False
        if expected.is_elsewhere:
            self.failures.append(
                ("the doctor reads only Consul's default namespace, partition and cluster", name)
            )
            return False
        return survey.consul_clients is None or workload.allocation.node_id in survey.consul_clients


def _wishes_of(workload: Workload, shared: dict[object, _Wishes]) -> _Wishes:
    _, allocation, group, node_status = workload
    states = allocation.task_states or {}
    key = (id(group), allocation.desired_status, allocation.client_status, node_status, *states.items())
    if key not in shared:
        expected = expectations(group, allocation, node_status) if group else []
        may_wait = allocation.desired_status == "run" and not allocation.is_finished
        waiting = [
            task.name
            for task in (group.tasks if group and may_wait else ())
            if task.templates
            and not task.is_poststop
            and task.name in states
            and states[task.name].state == "pending"
        ]
        shared[key] = _Wishes(
            expected, {}, [each for each in expected if each.presence == "required"], waiting
        )
    return shared[key]
