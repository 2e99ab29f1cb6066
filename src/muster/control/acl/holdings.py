"""Which policies and roles somebody holds, and may therefore read."""

from muster.model.access import Standing, Workload
from muster.model.acl_policy import ANONYMOUS_POLICY
from muster.model.token import ANONYMOUS_ACCESSOR
from muster.state.state import State


def roles_held(state: State, standing: Standing) -> tuple[str, ...]:
    """Their ids."""
    token = None if standing.workload else state.tokens.get(standing.accessor_id)
    return token.roles if token else ()


def policies_held(state: State, standing: Standing) -> set[str]:
    """Their names."""
    if standing.workload:
        allocation = state.allocations.get(standing.accessor_id)
        parent_id = state.assigned_job(allocation).parent_id if allocation else ""
        return set(policies_bound_to(state, standing.workload, parent_id))
    token = state.tokens.get(standing.accessor_id)
    roles = filter(None, map(state.roles.get, roles_held(state, standing)))
    names = {*(token.policies if token else ()), *(name for role in roles for name in role.policies)}
    return names | {ANONYMOUS_POLICY} if standing.accessor_id == ANONYMOUS_ACCESSOR else names


def policies_bound_to(state: State, workload: Workload, parent_id: str) -> list[str]:
    """Their names, sorted. A job that another has launched stands for that one."""
    names = (parent_id or workload.job_id, workload.group, workload.task)
    return sorted(
        policy.name
        for policy in state.acl_policies.by("namespace", workload.namespace)
        if (to := policy.bound_to)
        and all(
            wanted in ("", name) for wanted, name in zip((to.job_id, to.group, to.task), names, strict=True)
        )
    )
