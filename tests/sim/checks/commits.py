"""What must hold on a server whenever its state has moved."""

from typing import NamedTuple, get_args

from muster.model.instance import SERVICE_VIEWS, View
from muster.state.catalog_index import CatalogIndex

_VIEWS = get_args(View)
# A commit that changes only these must leave the catalog as it was, which saves deriving it.
_NO_INPUTS_OF_THE_CATALOG = {"key_values", "evaluations", "deployments", "jobs", "scheduler_config"}


class Placement(NamedTuple):
    time: int
    node_id: str
    is_canary: bool
    is_replacement: bool
    # Its job's at that time. It may itself have been given an older one.
    revision: int | None
    version: tuple | None


class Commits:
    def __init__(self, world):
        self._world, self._fail = world, world.timeline.fail
        self._by_index = {}  # The rows, and the catalog that they give.
        self._highest = 0
        self._answers = {}  # By service and view: the latest index, and what was listed.
        self._failed_deployments = set()
        self._stops = set()
        self._restore_index, self._is_held = 0, False
        self._stand_ins = set()  # The ids of the empty clusters.
        self.placements = {}  # By allocation, as it was first seen.

    def watch(self, machine):
        """The function to call after each turn of the server's loop."""
        server, seen = machine.server, 0

        def look():
            nonlocal seen
            if (index := server.state.index) != seen:
                if index < seen:
                    self._fail("index order", f"{machine.name} went from index {seen} to {index}")
                seen = index
                self._check(machine, server)

        look()
        return look

    def _check(self, machine, server):
        state = server.state
        if not server.replica.has_cluster or not self._follow_restores(machine, state):
            return
        rows = {table.name: table._rows for table in state.tables.values()}
        has_derived = state.index not in self._by_index and self._remember(state, rows)
        known_rows, derived = self._by_index[state.index]
        where = f"{machine.name} at index {state.index}"
        if rows != known_rows:
            tables = [name for name in rows if rows[name] != known_rows[name]]
            self._fail("one history", f"{where} has other {tables} than a server had there before")
        elif (held := _contents(server.catalog)) != derived:
            parts = [name for name in held if held[name] != derived[name]]
            self._fail("derivation", f"{where}: the catalog's {parts} differ from a fresh derivation")
        if state.index > self._highest:
            self._highest = state.index
            self._note_news(machine, state)
            self._world.histories.sample(machine, server)
            if has_derived:
                self._check_service_indexes(where, server.catalog)
        self._world.histories.check(machine, server)
        if machine is self._world.leader:
            if state.index < self._highest:
                self._fail("index order", f"{where} leads, though index {self._highest} has been shown")
            self._check_acknowledged(where, state)

    def _remember(self, state, rows):
        """Whether the catalog had to be derived."""
        last_rows, derived = self._by_index.get(self._highest, ({}, None))
        is_new = any(rows[name] != last_rows.get(name) for name in rows.keys() - _NO_INPUTS_OF_THE_CATALOG)
        copies = {name: dict(table) for name, table in rows.items()}
        self._by_index[state.index] = (copies, _contents(CatalogIndex(state)) if is_new else derived)
        return is_new

    def _follow_restores(self, machine, state):
        """False for the empty cluster that stands in for a lost store."""
        world, cluster = self._world, state.cluster
        if cluster.restore_index > self._restore_index:
            self._restore_index, self._is_held = cluster.restore_index, True
            world.timeline.note(
                machine.name, f"restores the snapshot of index {cluster.restore.snapshot_index}"
            )
            world.orders.note_restore(cluster.restore.snapshot_index)
            if world.is_closed:
                self._stand_ins.add(cluster.former_ids[-1])
                world.is_closed = False
                world.orders.note_lost_store()
                world.histories.note_lost_store()
        if self._is_held and cluster.restore_index == self._restore_index and not cluster.is_held:
            self._is_held = False
            if world.orders.has_confirmed:
                world.orders.release()
                world.absences.note_confirmation(state)
        return not world.is_closed and cluster.id not in self._stand_ins

    def _note_news(self, machine, state):
        world = self._world
        for each in state.allocations:
            assignment = each.assignment
            if each.key not in self.placements:
                self.placements[each.key] = _placement(each, state, world.clock.now)
                node = state.nodes[each.node_id].profile.name
                world.timeline.note(machine.name, f"places {assignment.name} {each.key[:8]} on {node}")
            if assignment.stop and each.key not in self._stops:
                self._stops.add(each.key)
                world.timeline.note(machine.name, f"stops {each.key[:8]}: {assignment.stop_reason}")
        for each in state.deployments:
            if each.status == "failed" and each.id not in self._failed_deployments:
                self._failed_deployments.add(each.id)
                world.timeline.note(machine.name, f"fails {each.job_id}: {each.cause}", "failed deployment")
                self._follow_update_block(world.jobs[each.job_id], each.id)

    def _follow_update_block(self, job, deployment_id):
        """The operator has ordered in advance what becomes of a deployment that fails."""
        orders = self._world.orders
        orders.versions[job.name].allow(deployment_id)
        if job.reverts:
            for register in (orders.revisions[job.name], orders.counts[job.name]):
                register.allow(*register.possible(since=0) - {None})

    def _check_service_indexes(self, where, catalog):
        for name in self._world.service_names:
            key, page = ("default", name), catalog.consul.service(name)
            for view in _VIEWS:
                listed = [each.entry for each in catalog.instances(key, view)]
                self._check_index(where, (name, view), catalog.index(key, view), listed)
            for view in SERVICE_VIEWS:
                offers = [
                    each.offer for each in page.entries if view != "passing" or each.health == "passing"
                ]
                self._check_index(where, (name, view), page.indexes[view], offers)

    def _check_index(self, where, key, index, answer):
        old_index, old_answer = self._answers.get(key, (0, []))
        if index < old_index or (index == old_index and answer != old_answer):
            self._fail(
                "index order", f"{where}: {key} changed, and its index went from {old_index} to {index}"
            )
        self._answers[key] = (index, answer)

    def _check_acknowledged(self, where, state):
        orders, found = self._world.orders, []
        for key, register in orders.keys.items():
            record = state.key_values.get(key)
            found.append((f"key {key}", register, record and record.value))
        for key, register in orders.external.items():
            record = state.outside_services.get(("elsewhere", key))
            found.append((key, register, record and record.offer.port))
        for name, register in orders.revisions.items():
            job = state.job(("default", name))
            if job or not self._may_be_collected(name):
                found.append((f"the revision of {name}", register, revision_of(job)))
            if job:
                found.append((f"the count of {name}", orders.counts[name], job.task_groups[0].count))
        for what, register, value in found:
            if value not in (possible := register.possible(since=self._world.clock.now)):
                self._fail(
                    "lost write", f"{where}: {what} is {value}, and not one of {sorted(map(str, possible))}"
                )
            elif what.startswith("key"):
                register.saw(value)

    def _may_be_collected(self, name):
        """A job that has nothing left to do is garbage."""
        orders = self._world.orders
        may_be_idle = self._world.jobs[name].type == "batch" or 0 in orders.counts[name].possible(since=0)
        return may_be_idle and orders.hastens_collection


def _placement(allocation, state, time):
    job, version = state.job(allocation.assignment.job_key), None
    if job and (group := job.task_groups[0]).services:
        version = (revision_of(job), int(group.services[0].tags[0].removeprefix("t")), group.count)
    is_replacement = bool(allocation.assignment.previous_id)
    return Placement(
        time, allocation.node_id, allocation.is_canary, is_replacement, revision_of(job), version
    )


def revision_of(job):
    return int(job.task_groups[0].meta["revision"]) if job and not job.stop else None


def _contents(catalog):
    own = {"instances": catalog._by_source, "services": {k: v for k, v in catalog._by_service.items() if v}}
    own["held"] = catalog._held
    underived = ("_state", "_pages", "changed_hosts", "changed_addresses")
    return own | {name: dict(value) for name, value in vars(catalog.consul).items() if name not in underived}
