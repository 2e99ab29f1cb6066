"""What drivers and networks are told of an allocation, beside a task's own config and environment."""

from collections.abc import Mapping

from muster.drivers.driver import DriverError
from muster.model.assignment import Assignment
from muster.model.interpolation import interpolate
from muster.model.job import Group, Job
from muster.model.network import PortMapping
from muster.model.node import NodeProfile
from muster.model.process import Limits, Mount
from muster.model.task import Task


def labels_of(assignment: Assignment, job: Job, task_name: str, node: NodeProfile) -> dict[str, str]:
    """By the names that Nomad's container labels end in."""
    return {
        "alloc_id": assignment.id,
        "job_id": job.id,
        "job_name": job.name,
        "parent_job_id": job.parent_id,
        "namespace": job.namespace,
        "task_group_name": assignment.group,
        "task_name": task_name,
        "node_id": node.id,
        "node_name": node.name,
    }


def mappings_of(assignment: Assignment, node: NodeProfile, task_name: str | None) -> tuple[PortMapping, ...]:
    """The group's, and those of the task's own older network block. None stands for every task."""
    return tuple(
        PortMapping(
            label=each.label,
            address=each.address or node.address,
            value=each.value,
            to=each.to,
            is_tasks_own=bool(each.task),
        )
        for each in assignment.ports
        if task_name is None or each.task in ("", task_name)
    )


def limits_of(assignment: Assignment, task: Task, node: NodeProfile) -> Limits:
    resources, cores = task.resources, assignment.cores.get(task.name, ())
    return Limits(
        cpu=len(cores) * node.core_mhz or resources.cpu,
        node_cpu=node.capacity.cpu,
        memory_mb=resources.memory_mb,
        memory_max_mb=resources.memory_max_mb if assignment.oversubscribes else 0,
    )


def mounts_of(
    assignment: Assignment, group: Group, task: Task, node: NodeProfile, variables: Mapping[str, str]
) -> tuple[Mount, ...]:
    """Raises DriverError."""
    offered, mounts = {each.name: each for each in node.host_volumes}, []
    for mount in task.volume_mounts:
        request = group.volumes[mount.volume]
        if (volume := offered.get(source := request.source_for(assignment.slot))) is None:
            raise DriverError(f'this node no longer has the host volume "{source}"')
        mounts.append(
            Mount(
                source=volume.path,
                destination=interpolate(mount.destination, variables),
                is_read_only=volume.is_read_only or request.read_only or mount.read_only,
                propagation=mount.propagation_mode,
                selinux_label=mount.selinux_label,
            )
        )
    return tuple(mounts)
