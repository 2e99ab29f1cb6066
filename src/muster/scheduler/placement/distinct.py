"""The constraints that depend on where the job's other allocations run."""

from collections.abc import Iterator
from typing import NamedTuple

from muster.model.allocation import Allocation
from muster.model.job import Group, Job
from muster.scheduler.placement.outlook import Outlook
from muster.state.census import Scope, scopes_of
from muster.state.node_sets import NodeSet, first, members, without

FALSE_WORDS = ("0", "f", "F", "false", "False", "FALSE")
TRUE_WORDS = ("", "1", "t", "T", "true", "True", "TRUE")
_NAMED_VALUES = 20  # In an explanation. An attribute may have as many values as there are nodes.


class Distinct(NamedTuple):
    scope: Scope
    target: str  # "" for distinct_hosts.
    limit: int

    def barred(self, outlook: Outlook) -> NodeSet:
        if not self.target:
            return outlook.copies(self.scope).above_zero()
        tally = outlook.tally(self.scope, self.target)
        return tally.unset | tally.at_least(self.limit)

    def reasons(self, outlook: Outlook, among: NodeSet) -> Iterator[tuple[str, NodeSet]]:
        """What `barred` consists of, in Nomad's words."""
        barred = self.barred(outlook) & among
        if not self.target:
            yield "distinct_hosts", barred
            return
        tally = outlook.tally(self.scope, self.target)
        yield f'missing property "{self.target}"', tally.unset
        barred = without(barred, tally.unset)
        for _ in range(_NAMED_VALUES):
            if not barred:
                return
            value = tally.values.labels[first(barred)]
            alike = tally.values.sets[value]
            yield f"distinct_property: {self.target}={value} used by {tally.used[value]} allocs", alike
            barred = without(barred, alike)
        yield f"distinct_property: other values of {self.target} used up", barred

    def alike(self, outlook: Outlook, number: int) -> NodeSet:
        """The nodes that share the limit with this one. Empty if it lacks the attribute."""
        if not self.target:
            return outlook.room(number).bit
        values = outlook.tally(self.scope, self.target).values
        return 0 if values.labels[number] is None else values.sets[values.labels[number]]


def distinct_rules(job: Job, group: Group) -> list[Distinct]:
    """One of the job counts the allocations of all its groups together."""
    rules = []
    for name, constraints in (("", job.constraints), (group.name, group.constraints)):
        for each in constraints:
            if each.operand == "distinct_property":
                rules.append(Distinct((*job.key, name), each.l_target, int(each.r_target or 1)))
            elif each.operand == "distinct_hosts" and each.r_target not in FALSE_WORDS and not job.is_system:
                rules.append(Distinct((*job.key, name), "", 1))
    return list(dict.fromkeys(rules))


class Stayers:
    """Where more allocations run than a new version allows, the first that ask may stay."""

    def __init__(self) -> None:
        # By version, rule and the first of the nodes that share its limit: the allocations that stay.
        self._staying: dict[tuple[int, Distinct, int], set[str]] = {}

    def admit(self, outlook: Outlook, job: Job, rules: list[Distinct], allocation: Allocation) -> bool:
        number, contested = outlook.census.numbers[allocation.node_id], []
        for rule in rules:
            if not (alike := rule.alike(outlook, number)):
                return False
            key = (job.job_modify_index, rule, first(alike))
            if key not in self._staying:
                if outlook.copies(rule.scope).total(alike) <= rule.limit:
                    continue
                self._staying[key] = _up_to_date(outlook, job, rule, alike)
            staying = self._staying[key]
            if len(staying) >= rule.limit and allocation.key not in staying:
                return False
            contested.append(staying)
        for staying in contested:
            staying.add(allocation.key)
        return True


def _up_to_date(outlook: Outlook, job: Job, rule: Distinct, nodes: NodeSet) -> set[str]:
    """These are not asked, since they run this version already."""
    return {
        each.key
        for number in members(nodes & outlook.copies(rule.scope).above_zero())
        for each in outlook.live_on(outlook.room(number).profile.id)
        if each.assignment.job_index == job.job_modify_index and rule.scope in scopes_of(each.assignment)
    }
