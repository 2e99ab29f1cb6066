"""The questions that the doctor asks of one Nomad region. Its leader answers them all."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast

from muster.doctor.diagnose import nomad_records as records
from muster.doctor.diagnose.source import PROBE_NAME, HiddenError, Question, Source, UnknownError

Shape = TypeVar("Shape")


class NomadFacts:
    def __init__(self, source: Source, region: str = "") -> None:
        self._source = source
        self.region = region

    def regions(self) -> Sequence[str]:
        """Nomad's own list drops a region once its servers have failed, though its tasks run on."""
        found = set(self._list(str, "regions"))
        with suppress(HiddenError):  # The lack of node:read is noted by itself.
            found.update(each.tags.region for each in self._members() if each.status != "left")
        return sorted(filter(None, found))

    def require_leader(self) -> None:
        name = f'Nomad\'s region "{self.region}"' if self.region else "Nomad"
        try:
            leader = self._get(str, "status", "leader")
        except UnknownError as error:
            raise UnknownError(f"{name} has no leader that answers: {error}") from None
        if not leader:
            raise UnknownError(f"{name} has no leader")

    def server_tags(self) -> list[records.MemberTags]:
        return [member.tags for member in self._members() if member.tags.region in ("", self.region)]

    def may_read_jobs(self, namespace: str) -> bool:
        """Asked for one namespace, Nomad refuses. Asked for all, it would leave that one out in silence."""
        try:
            self._list(records.JobStub, "jobs", namespace=namespace, per_page="1")
            self._find(records.Job, "job", PROBE_NAME, namespace=namespace)
        except HiddenError:
            return False
        return True

    def namespaces_in_policies(self) -> list[str]:
        """The names and globs for which the token's policies have rules."""
        if self._get(records.Token, "acl", "token", "self").type == "management":
            return []
        names = self._list(records.Named, "acl", "policies")
        rules = [self._get(records.Policy, "acl", "policy", each.name).rules_json for each in names]
        return [namespace.name for each in rules if each for namespace in each.namespaces or ()]

    def nodes(self) -> Sequence[records.NodeStub]:
        return self._list(records.NodeStub, "nodes")

    def nodes_with(self, attribute: str, value: str) -> Sequence[records.NodeStub]:
        if '"' in value or "\\" in value or not value.isprintable():
            raise UnknownError(f"Nomad cannot be asked for the nodes whose {attribute} is {value!r}")
        condition = f'"{attribute}" in Attributes and Attributes["{attribute}"] == "{value}"'
        return self._list(records.NodeStub, "nodes", filter=condition)

    def node(self, node_id: str) -> records.Node | None:
        return self._find(records.Node, "node", node_id)

    def node_allocations(self, node_id: str) -> Sequence[records.Allocation]:
        return self._list(records.Allocation, "node", node_id, "allocations")

    def jobs(self, namespace: str) -> Sequence[records.JobStub]:
        return self._list(records.JobStub, "jobs", namespace=namespace)

    def job(self, namespace: str, job_id: str) -> records.Job | None:
        return self._find(records.Job, "job", job_id, namespace=namespace)

    def job_allocations(self, namespace: str, job_id: str) -> Sequence[records.AllocationStub]:
        return self._list(records.AllocationStub, "job", job_id, "allocations", namespace=namespace)

    def latest_deployment(self, namespace: str, job_id: str) -> records.Deployment | None:
        return self._find(records.Deployment, "job", job_id, "deployment", namespace=namespace)

    def allocation(self, allocation_id: str) -> records.Allocation | None:
        """None only if it is gone. No list can tell that from hidden."""
        try:
            return self._find(records.Allocation, "allocation", allocation_id)
        except UnknownError as error:
            if "Unknown allocation" in str(error):
                raise HiddenError("Nomad's token may not read an allocation (it needs read-job)") from None
            raise

    def checks(self, allocation: records.Allocation | records.AllocationStub) -> list[records.CheckResult]:
        route = ("client", "allocation", allocation.id, "checks")
        found = self._ask(dict[str, records.CheckResult] | None, route, {"namespace": allocation.namespace})
        return list((found or {}).values())

    def service_names(self, namespace: str) -> list[tuple[str, str]]:
        """Namespaces and names. Muster needs `all` to show instances whatever their health, as Nomad does."""
        listed = self._list(records.ServiceNames, "services", namespace=namespace, all="true")
        return [(each.namespace, name.service_name) for each in listed for name in each.services or ()]

    def entries(self, namespace: str, name: str) -> Sequence[records.Entry]:
        return self._list(records.Entry, "service", name, namespace=namespace, all="true")

    def allocation_entries(self, allocation: records.Allocation) -> Sequence[records.Entry]:
        route = ("allocation", allocation.id, "services")
        return self._list(records.Entry, *route, namespace=allocation.namespace, all="true")

    def _members(self) -> Sequence[records.Member]:
        return NomadFacts(self._source)._get(records.Members, "agent", "members").members

    def _get(self, shape: type[Shape], *route: str, **query: str) -> Shape:
        return cast(Shape, self._ask(shape, route, query))

    def _list(self, shape: type[Shape], *route: str, **query: str) -> Sequence[Shape]:
        return self._ask(list[shape] | None, route, query) or ()  # type: ignore[valid-type]

    def _find(self, shape: type[Shape], *route: str, **query: str) -> Shape | None:
        try:
            return cast(Shape | None, self._ask(shape | None, route, query))
        except UnknownError as error:
            # A proxy's 404 says nothing about the thing itself.
            kind = route[0].replace("allocation", "alloc")
            if error.status == 404 and f"{kind} not found" in str(error):
                return None
            raise

    def _ask(self, shape: Any, route: tuple[str, ...], query: dict[str, str]) -> Any:
        return self._source.ask(Question("nomad", route, (*query.items(), ("region", self.region))), shape)
