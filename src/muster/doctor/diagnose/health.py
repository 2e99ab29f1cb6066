"""Whether workloads are well enough to be disturbed."""

from muster.doctor.diagnose.facts import Facts
from muster.doctor.diagnose.ids import allocation_of
from muster.doctor.diagnose.judge_absence import site_of
from muster.doctor.diagnose.nomad_records import Allocation, AllocationStub, Group
from muster.doctor.diagnose.presence import expectations
from muster.doctor.diagnose.remedy import Restart, Scale


def deployment_hazard(facts: Facts, remedy: Scale) -> str:
    """Why the deployment that scaling starts would fail. After a failed one, nothing is rescheduled."""
    region, key = remedy.fallback.region, (remedy.fallback.namespace, remedy.job_id)
    job = facts.nomad(region).job(*key)
    for each in facts.nomad(region).job_allocations(*key):
        group = job.group(each.task_group) if job else None
        if not (group and group.update and group.update.max_parallel):
            continue
        if each.desired_status != "run" or each.client_status == "lost":
            continue
        if group.update.health_check == "manual":
            return "its deployment would wait for a person to call it healthy"
        if each.client_status != "running":
            return f"allocation {each.id[:8]} is {each.client_status}, which would fail the new deployment"
        if group.update.health_check != "task_states" and _fails_a_check(facts, region, each, group):
            return f"allocation {each.id[:8]} fails a check, which would fail the new deployment"
    return ""


def has_recovered(facts: Facts, restart: Restart) -> bool:
    allocation = facts.nomad(restart.region).allocation(restart.allocation_id)
    if not (allocation and allocation.group and allocation.client_status == "running"):
        return False
    return not _fails_a_check(facts, restart.region, allocation, allocation.group)


def _fails_a_check(facts: Facts, region: str, allocation: Allocation | AllocationStub, group: Group) -> bool:
    nomad = facts.nomad(region)
    providers = {each.provider for each in expectations(group, allocation, "ready") if each.check_count}
    if "nomad" in providers and any(each.status != "success" for each in nomad.checks(allocation)):
        return True
    if "consul" not in providers:
        return False
    node = nomad.node(allocation.node_id)
    checks = site_of(facts, node).checks if node else ()
    own = [each for each in checks if allocation_of(each.service_id) == allocation.id]
    return not own or any(each.status != "passing" for each in own)
