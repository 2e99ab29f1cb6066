"""The questions that the doctor asks of one Consul datacenter, and of one agent."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, cast

from muster.doctor.diagnose import consul_records as records
from muster.doctor.diagnose.source import HiddenError, Question, Source, UnknownError


class ConsulFacts:
    """Reads are consistent, so that no lagging server or cache answers them."""

    def __init__(self, source: Source, datacenter: str = "") -> None:
        self._source = source
        self.datacenter = datacenter

    def datacenters(self) -> Sequence[str]:
        return cast(list[str], self._source.ask(Question("consul", ("catalog", "datacenters")), list[str]))

    def require_leader(self) -> None:
        name = f'Consul\'s datacenter "{self.datacenter}"'
        try:
            leader = self._source.ask(Question("consul", ("status", "leader"), self._where()), str)
        except UnknownError as error:
            raise UnknownError(f"{name} has no leader that answers: {error}") from None
        if not leader:
            raise UnknownError(f"{name} has no leader")

    def may_read(self, resource: str, name: str) -> bool:
        """Consul answers a read that it does not allow as if there were nothing to read."""
        body = json.dumps([{"Resource": resource, "Segment": name, "Access": "read"}])
        question = Question("consul", ("internal", "acl", "authorize"), self._where(), body=body)
        try:
            return bool(self._source.ask(question, tuple[records.Permission])[0].allow)
        except UnknownError as error:
            if "ACL support disabled" in str(error):
                return True
            raise

    def require_readable(self, resource: str, name: str) -> None:
        if not self.may_read(resource, name):
            raise HiddenError(f'Consul\'s token may not read the {resource} "{name}"')

    def service_names(self) -> Sequence[str]:
        return list(self._read(dict[str, records.Tags | None], "catalog", "services"))

    def entries(self, name: str) -> Sequence[records.Entry]:
        return self._read(list[records.Entry] | None, "catalog", "service", name) or ()

    def checks(self) -> Sequence[records.CheckStub]:
        return self._read(list[records.CheckStub] | None, "health", "state", "any") or ()

    def lists_were_filtered(self) -> bool:
        lists = [("catalog", "services"), ("health", "state", "any")]
        return any(self._source.was_filtered(self._question(route)) for route in lists)

    def node(self, name: str) -> records.NodeServices | None:
        found = self._read(records.NodeServices | None, "catalog", "node", name)
        if found is None:
            self.require_readable("node", name)
        return cast(records.NodeServices | None, found)

    def node_checks(self, name: str) -> Sequence[records.Check]:
        return self._read(list[records.Check] | None, "health", "node", name) or ()

    def _read(self, shape: Any, *route: str) -> Any:
        return self._source.ask(self._question(route), shape)

    def _question(self, route: tuple[str, ...]) -> Question:
        return Question("consul", route, (*self._where(), ("consistent", "true")))

    def _where(self) -> tuple[tuple[str, str], ...]:
        return (("dc", self.datacenter),)


class AgentFacts:
    """With no `route`, the agent that the doctor was pointed at."""

    def __init__(self, source: Source, route: tuple[str, ...] = ()) -> None:
        self._source = source
        self.route = route

    def identity(self) -> records.Identity:
        try:
            return cast(records.Identity, self._ask("self", records.AgentSelf).config)
        except HiddenError:
            # Without agent:read, any of its checks still gives away its name.
            for check in self.checks().values():
                return records.Identity(check.node)
            raise

    def services(self) -> Mapping[str, records.Service]:
        return cast(dict[str, records.Service], self._ask("services", dict[str, records.Service]))

    def checks(self) -> Mapping[str, records.Check]:
        return cast(dict[str, records.Check], self._ask("checks", dict[str, records.Check]))

    def _ask(self, what: str, shape: Any) -> Any:
        return self._source.ask(Question("consul", ("agent", what), agent=self.route), shape)
