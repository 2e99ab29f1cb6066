"""What is so about a job as a whole: that it is not meant to run, or that its rollout waits."""

from muster.control.deployment_steps import missing_canaries
from muster.explain.finding import Account
from muster.explain.wording import command
from muster.model.allocation import Allocation
from muster.model.deployment import Deployment
from muster.model.job import Group, Job
from muster.state.state import State
from muster.text.counting import counted

ROLLOUT_CAUSES = ("deployment-failed", "deployment-paused", "promotion", "no-room")


def idleness(job: Job, group: Group) -> Account | None:
    """Why the group is not meant to have any allocation."""
    subject, namespace = f'Job "{job.id}"', job.namespace
    if job.stop:
        start = command("job start", job.id, namespace=namespace)
        return Account("stopped", f"{subject} is stopped.", "Start the job again.", start)
    if job.parameterized_job and not job.dispatched:
        reason = f"{subject} is parameterized, and has the service only while a dispatch runs."
        dispatch = command("job dispatch", job.id, namespace=namespace)
        return Account(
            "parameterized", reason, "Dispatch the job, with the meta and payload it needs.", dispatch
        )
    if job.periodic and not job.periodic.enabled:
        reason = f"{subject} is periodic, and its schedule is turned off."
        return Account("periodic", reason, "Run it with enabled = true in its periodic block.")
    if job.periodic:
        schedule = ", ".join(job.periodic.lines)
        reason = f"{subject} is periodic ({schedule}), and has the service only while a launch runs."
        force = command("job periodic force", job.id, namespace=namespace)
        return Account("periodic", reason, "Wait for the next launch, or force one.", force)
    if not group.count:
        scale = command("job scale", job.id, group.name, "1", namespace=namespace)
        reason = f'Group "{group.name}" of job "{job.id}" is scaled to 0.'
        return Account("scaled-to-zero", reason, "Scale it up.", scale)
    return None


def finished(job: Job, group: Group) -> Account:
    reason = f'Group "{group.name}" of job "{job.id}" has finished its work.'
    step = "A batch job has its services only while it runs."
    return Account("finished", reason, step, command("job status", job.id, namespace=job.namespace))


def finished_task(job: Job, task: str) -> Account:
    reason = f'Task "{task}" of job "{job.id}" has finished.'
    step = "A task has its services only while it runs."
    return Account("finished", reason, step, command("job status", job.id, namespace=job.namespace))


def rollout_note(state: State, job: Job, group: Group, deployment: Deployment | None) -> Account | None:
    """`deployment` is that of this version."""
    if deployment is None or (rollout := deployment.groups.get(group.name)) is None:
        return None
    subject = f'version {job.version} of job "{job.id}"'

    def order(verb: str) -> str:
        return command(f"deployment {verb}", deployment.id[:8], namespace=job.namespace)

    if deployment.status == "failed":
        reason = f"The deployment of {subject} has failed ({deployment.description})."
        step = "Run a corrected job, or revert to an earlier version."
        return Account("deployment-failed", reason, step, order("status"))
    if deployment.status == "paused":
        return Account(
            "deployment-paused",
            f"The deployment of {subject} is paused.",
            "Resume the deployment.",
            order("resume"),
        )
    is_manual = not all(each.auto_promote for each in deployment.groups.values() if each.awaits_promotion)
    is_waiting = deployment.is_active and rollout.awaits_promotion and is_manual
    if is_waiting and not any(missing_canaries(state, deployment).values()):  # Or it would be refused.
        canaries = counted(rollout.desired_canaries, "healthy canary", "healthy canaries")
        reason = f"The deployment of {subject} has {canaries}, and waits for promotion."
        return Account("promotion", reason, "Promote the deployment, or fail it.", order("promote"))
    return None


def left_nodes(job: Job, latest: Allocation, node_name: str, count: int) -> Account:
    """A system job is not expected on a node that is down or drained."""
    others = f" and {count - 1:,} more" if count > 1 else ""
    why = latest.assignment.stop_reason or "its allocation has ended"
    reason = f'System job "{job.id}" has left node "{node_name}" ({why}){others}.'
    step = "It returns to each node that is ready and eligible again."
    return Account("left-node", reason, step, command("node status"))
