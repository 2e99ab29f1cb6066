"""What the reconciler asks about nodes."""

from collections.abc import Sequence
from typing import NamedTuple

from muster.model.allocation import Allocation
from muster.model.job import Group, Job
from muster.model.moment import Random
from muster.model.node import NodeProfile
from muster.model.placement import PlacementFailure
from muster.scheduler.placement.distinct import Distinct, Stayers, distinct_rules
from muster.scheduler.placement.explanation import explain_failure
from muster.scheduler.placement.filters import lacking_volumes, suitable_nodes
from muster.scheduler.placement.outlook import Outlook
from muster.scheduler.placement.search import Search
from muster.scheduler.spot import Spot
from muster.state.node_sets import NodeSet, union, without
from muster.state.state import State


class _Rules(NamedTuple):
    suitable: NodeSet
    distinct: list[Distinct]


class Placer:
    """Serves one evaluation of one job, whose versions may differ from call to call.

    It works in passes, and within one it remembers what was taken and released.
    A dry run is one long pass, during which the state may change.
    """

    def __init__(self, state: State, random: Random) -> None:
        self._state = state
        self._census = state.census
        self._random = random
        self._stayers = Stayers()
        self.begin_pass()

    def begin_pass(self) -> None:
        """What earlier passes took and released is in the state now. Anything else may have changed too."""
        self._outlook = Outlook(self._state)
        # Both by version and group.
        self._rules: dict[tuple[int, str], _Rules] = {}
        self._searches: dict[tuple[int, str], Search] = {}

    def take(self, allocation: Allocation) -> None:
        """A new allocation, or a live one that was released in this pass and stays after all."""
        self._move(allocation, 1)

    def release(self, allocation: Allocation) -> None:
        """`allocation` is live, as it stands in the state."""
        self._move(allocation, -1)

    def suits(self, job: Job, group: Group, node: NodeProfile) -> bool:
        """Whether it may run there, whatever else runs anywhere, and even if the node takes no new work."""
        return bool(self._rules_of(job, group).suitable & self._set_of(node.id))

    def keeps(self, job: Job, group: Group, allocation: Allocation) -> bool:
        """Like `suits`, for its node. Trouble with a driver is no reason to end what runs."""
        node = self._set_of(allocation.node_id)
        if self._rules_of(job, group).suitable & node:
            return True
        running = self._state.assigned_job(allocation).group(group.name)
        return bool(suitable_nodes(self._census, job, group, running) & node)

    def may_stay(self, job: Job, group: Group, allocation: Allocation) -> bool:
        """Whether a live allocation of an earlier version may take on this one where it is.

        A yes counts towards the limits of distinct_hosts and distinct_property.
        """
        if not self.keeps(job, group, allocation):
            return False
        distinct = self._rules_of(job, group).distinct
        return not distinct or self._stayers.admit(self._outlook, job, distinct, allocation)

    def choose(
        self, job: Job, group: Group, *, avoid: str = "", only: str = "", slot: int | None = None
    ) -> Spot | None:
        """Takes nothing. `avoid` is the node where it last failed. With `only`, no other node is tried."""
        nodes, distinct = self._rules_of(job, group)
        nodes &= self._census.ready
        if slot is not None:
            nodes = without(nodes, lacking_volumes(self._census, group, slot))
        if only:
            nodes &= self._set_of(only)
        for rule in distinct:
            nodes = without(nodes, rule.barred(self._outlook))
        if not nodes:
            return None
        key = (job.job_modify_index, group.name)
        if key not in self._searches:
            self._searches[key] = Search(self._outlook, job, group, self._random)
        return self._searches[key].find(nodes, self._set_of(avoid) if avoid else 0)

    def explain(
        self, job: Job, group: Group, among: Sequence[str] | None = None, slot: int | None = None
    ) -> PlacementFailure:
        """Why `choose` found nothing. `among` has the nodes that were each tried as `only`."""
        self._catch_up()
        tried = self._census.present if among is None else union(map(self._set_of, among))
        return explain_failure(self._outlook, job, group, tried, slot)

    def _move(self, allocation: Allocation, step: int) -> None:
        self._catch_up()
        room = self._outlook.move(allocation, step)
        for search in self._searches.values():
            search.notice(room, step)

    def _rules_of(self, job: Job, group: Group) -> _Rules:
        self._catch_up()
        key = (job.job_modify_index, group.name)
        if key not in self._rules:
            self._rules[key] = _Rules(suitable_nodes(self._census, job, group), distinct_rules(job, group))
        return self._rules[key]

    def _set_of(self, node_id: str) -> NodeSet:
        number = self._census.numbers.get(node_id)
        return 0 if number is None else self._census.rooms[number].bit

    def _catch_up(self) -> None:
        if self._outlook.stamp != self._census.changes.stamp:
            self._outlook.catch_up()
            self._rules, self._searches = {}, {}
