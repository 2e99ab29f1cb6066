"""A line on every service, kept in step with the state by looking again at only what commits have touched."""

from collections.abc import Callable, Iterable, Iterator, KeysView
from typing import NamedTuple

import msgspec

from muster.catalog.hosts import OUTSIDE_NAMESPACE
from muster.explain.instances import mirrored_findings, outside_findings
from muster.explain.jobs import Findings, job_findings
from muster.explain.tally import Tally
from muster.model.allocation import Allocation
from muster.model.cluster import Cluster, Namespace, SchedulerConfig
from muster.model.deployment import Deployment
from muster.model.evaluation import Evaluation
from muster.model.host import Host
from muster.model.instance import ServiceKey
from muster.model.job_entry import JobEntry
from muster.model.mirror import Mirrored, MirrorHead
from muster.model.node import Node
from muster.model.outside import OutsideCheck, OutsideService
from muster.model.silence import Silence
from muster.state.catalog_index import CatalogIndex
from muster.state.changes import Changes, Record
from muster.state.state import State

BEARING_RECORDS: tuple[type[Record], ...] = (
    *(Allocation, Deployment, Evaluation, JobEntry, Node, Silence),
    *(Host, OutsideCheck, OutsideService, Mirrored, MirrorHead, Cluster, Namespace, SchedulerConfig),
)
_MOST_PENDING = 50_000  # While nobody asks, what is touched must not pile up for ever.


class Origin(NamedTuple):
    """A job, a host with its outside services, or a real Consul's node with its services."""

    namespace: str
    job_id: str = ""
    host: str = ""
    is_mirrored: bool = False


def _origin_of(record: Mirrored) -> Origin:
    return Origin(OUTSIDE_NAMESPACE, host=record.host.key, is_mirrored=True)


class Overview:
    def __init__(self, state: State, catalog: CatalogIndex) -> None:
        """`notice` must be told of every commit from now on."""
        self.state, self.catalog = state, catalog
        self.index = 0  # Every commit up to this one is accounted for.
        self.lines_index = 0  # When a line last changed.
        self.names_index = 0  # When a name or a namespace last came or went.
        self._tallies: dict[ServiceKey, dict[Origin, Tally]] = {}
        self._names: dict[Origin, set[str]] = {}
        self._lines: dict[ServiceKey, bytes] = {}
        self._touched_at: dict[ServiceKey, int] = {}
        self._unwritten: set[ServiceKey] = set()  # Their tallies are newer than their lines.
        self._pending: set[Origin] = set()
        self._pending_agents: set[str] = set()
        self._checks_of_outside: set[tuple[str, str]] = set()
        self._is_all_pending = True

    @property
    def services(self) -> KeysView[ServiceKey]:
        """With those that have only notes, such as a stopped job's."""
        return self._tallies.keys()

    def touched_at(self, key: ServiceKey) -> int:
        """Moves whenever any of its findings may have changed."""
        return self._touched_at.get(key, 0)

    def findings(self, key: ServiceKey) -> Findings:
        for origin in sorted(self._tallies.get(key, ())):
            yield from (each if each and each.name == key[1] else None for each in self._findings_of(origin))

    def encoded(self, is_shown: Callable[[str], bool]) -> bytes:
        """The JSON list of the services in these namespaces."""
        return b"[%b]" % b",".join(self._lines[key] for key in sorted(self._lines) if is_shown(key[0]))

    def notice(self, committed: Iterable[Changes]) -> None:
        """It runs inside each commit, and so only notes where to look."""
        for changes in () if self._is_all_pending else committed:
            for record in (*changes.put, *changes.delete):
                self._notice(record)
        if len(self._pending) + len(self._pending_agents) > _MOST_PENDING:
            self.start_over()

    def start_over(self) -> None:
        self._is_all_pending = True
        self._pending, self._pending_agents, self._checks_of_outside = set(), set(), set()

    def catch_up(self) -> Iterator[None]:
        """In small steps, between which the state may move on. Read the overview only after the last."""
        state, index = self.state, self.state.index
        origins, self._pending = self._pending, set()
        agents, self._pending_agents = self._pending_agents, set()
        if self._is_all_pending:
            self._is_all_pending, self.names_index = False, index
            origins.update(self._names, (Origin(*each.key) for each in state.jobs))
            agents.update(each.key for each in state.nodes)  # Allocations may outlast their job.
            origins.update(Origin(OUTSIDE_NAMESPACE, host=each.key) for each in state.hosts)
            origins.update(map(_origin_of, state.mirrored.by("is_node", True)))
        for agent_id in agents:
            origins.update(
                Origin(OUTSIDE_NAMESPACE, host=each.key) for each in state.hosts.by("agent", agent_id)
            )
            for allocation in list(state.allocations.by("node", agent_id)):
                origins.add(Origin(*allocation.assignment.job_key))
                yield
        for origin in origins:
            yield from self._survey(origin, index)
        while self._unwritten:
            yield from self._write_line(self._unwritten.pop(), index)
        self.index = index

    def _notice(self, record: Record) -> None:
        match record:
            case Allocation():
                self._pending.add(Origin(*record.assignment.job_key))
            case Evaluation() | Deployment():
                self._pending.add(Origin(*record.job_key))
            case JobEntry():
                self._pending.add(Origin(*record.key))
            case Node() | Silence():
                self._pending_agents.add(record.key)
            case Host():
                self._pending.add(Origin(OUTSIDE_NAMESPACE, host=record.key))
                self._pending_agents.add(record.agent_id)
            case OutsideService():
                self._pending.add(Origin(OUTSIDE_NAMESPACE, host=record.host))
            case Mirrored():
                self._pending.add(_origin_of(record))
            case OutsideCheck():
                self._pending.add(Origin(OUTSIDE_NAMESPACE, host=record.host))
                if not self._stays_outside(record) and (host := self.state.hosts.get(record.host)):
                    self._pending_agents.add(host.agent_id)
            case Cluster() | SchedulerConfig() | Namespace():
                self.start_over()

    def _stays_outside(self, check: OutsideCheck) -> bool:
        """Whether it is an outside service's and was so before. Only then it bears on no workload."""
        was_outside = check.key in self._checks_of_outside
        current = self.state.outside_checks.get(check.key)
        if current and (current.host, current.check.service_id) in self.state.outside_services:
            self._checks_of_outside.add(check.key)
            return was_outside
        self._checks_of_outside.discard(check.key)
        return False

    def _findings_of(self, origin: Origin) -> Findings:
        if origin.job_id:
            return job_findings(self.state, self.catalog, (origin.namespace, origin.job_id))
        find = mirrored_findings if origin.is_mirrored else outside_findings
        return find(self.state, self.catalog, origin.host)

    def _survey(self, origin: Origin, index: int) -> Iterator[None]:
        found: dict[str, Tally] = {}
        for finding in self._findings_of(origin):
            if finding:
                (found.get(finding.name) or found.setdefault(finding.name, Tally())).add(finding)
            yield
        for name in self._names.pop(origin, set()) | found.keys():
            key = (origin.namespace, name)
            self._unwritten.add(key)
            if key not in self._tallies:
                self._tallies[key], self.names_index = {}, index
            if name in found:
                self._tallies[key][origin] = found[name]
            else:
                del self._tallies[key][origin]
            yield
        if found:
            self._names[origin] = set(found)
        yield

    def _write_line(self, key: ServiceKey, index: int) -> Iterator[None]:
        whole = Tally()
        for tally in self._tallies[key].values():
            whole.merge(tally)
            yield
        line = msgspec.json.encode(whole.to_wire(key)) if whole.states else None
        if line != self._lines.pop(key, None):
            self.lines_index = index
        if line:
            self._lines[key] = line
        self._touched_at[key] = index
        if not self._tallies[key]:
            del self._tallies[key], self._touched_at[key]
            self.names_index = index
