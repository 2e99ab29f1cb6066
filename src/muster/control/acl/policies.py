"""Making, changing and deleting policies. Their rules have been read without error before."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from muster.control.acl.checks import MAX_POLICIES, check_name, check_room, check_text
from muster.control.acl.links import Link, find_policy
from muster.control.refusal import RefusedError
from muster.model.access import Workload
from muster.model.acl_policy import ANONYMOUS_POLICY, BUILT_IN_POLICIES, AclPolicy, Role
from muster.model.moment import Moment, new_id
from muster.model.token import Token
from muster.state.changes import Changes
from muster.state.state import State


class PolicyOrder(Struct, frozen=True, kw_only=True):
    name: str
    description: str = ""
    rules: str


def apply_policy(state: State, moment: Moment, order: PolicyOrder, bound_to: Workload | None) -> Changes:
    """Nomad's way: the name says which policy is meant."""
    if bound_to:
        _check_binding(bound_to)
    policy = _as_ordered(state, moment, state.acl_policies.get(order.name), order)
    return Changes([replace(policy, bound_to=bound_to)])


def put_policy(state: State, moment: Moment, order: PolicyOrder, policy_id: str = "") -> Changes:
    """Consul's way: without an id it is a new one, and with one it may get a new name, which links follow."""
    former = find_policy(state, Link(id=policy_id)) if policy_id else None
    if policy_id and former is None:
        raise RefusedError(f"cannot find policy {policy_id[:150]!r}")
    policy = _as_ordered(state, moment, former, order)
    if former and former.name == policy.name:
        return Changes([policy])
    if policy.name in state.acl_policies:
        raise RefusedError(f'Invalid Policy: A Policy with Name "{policy.name}" already exists')
    if policy.name == ANONYMOUS_POLICY:
        raise RefusedError(
            f'a policy named "{ANONYMOUS_POLICY}" would at once apply to every request without a token; '
            "choose another name, and link the anonymous token to it"
        )
    if former is None:
        return Changes([policy])
    holders = [_relinked(each, moment, former.name, policy.name) for each in _holders(state, former.name)]
    return Changes([policy, *holders], [former])


def delete_policy(state: State, moment: Moment, link: Link) -> Changes:
    """By id, every link to it ends. By name only the firm ones do, and the others wait for a namesake."""
    if (policy := find_policy(state, link)) is None:
        return Changes()
    _refuse_built_in(policy.name)
    holders = (each for each in _holders(state, policy.name) if link.id or each.has_firm_links)
    return Changes([_relinked(each, moment, policy.name, "") for each in holders], [policy])


def _as_ordered(state: State, moment: Moment, former: AclPolicy | None, order: PolicyOrder) -> AclPolicy:
    _refuse_built_in(order.name)
    check_name(order.name, "policy")
    check_text(order.description, "a policy's description")
    if former:
        _refuse_built_in(former.name)
    else:
        check_room(state.acl_policies, MAX_POLICIES, "policies")
    return AclPolicy(
        id=former.id if former else new_id(moment.random),
        name=order.name,
        description=order.description,
        rules=order.rules,
        bound_to=former.bound_to if former else None,
        create_index=former.create_index if former else moment.index,
        modify_index=moment.index,
    )


def _refuse_built_in(name: str) -> None:
    if name in BUILT_IN_POLICIES:
        raise RefusedError(f'the policy "{name}" is built in, and cannot be changed or deleted')


def _check_binding(to: Workload) -> None:
    parts = {"namespace": to.namespace, "job ID": to.job_id, "group": to.group, "task": to.task}
    missing = ""
    for part, value in parts.items():
        check_text(value, f"the {part} of a JobACL")
        if value and missing:
            raise RefusedError(f"JobACL must have a {missing} to have a {part}")
        missing = "" if value else part


def _holders(state: State, name: str) -> Iterator[Token | Role]:
    yield from (each for each in state.tokens if name in each.policies)
    yield from (each for each in state.roles if name in each.policies)


def _relinked(holder: Token | Role, moment: Moment, old: str, new: str) -> Token | Role:
    names = (new if name == old else name for name in holder.policies)
    return replace(holder, policies=tuple(dict.fromkeys(filter(None, names))), modify_index=moment.index)
