"""Warnings for what a job's networks and checks ask for and will not get."""

from collections.abc import Iterator

from muster.catalog.declared import declared_services
from muster.jobspec.errors import quote
from muster.model.job import Group, Job
from muster.model.task import Task

_DEPRECATED = "deprecated as of Nomad 0.12.0"


def about_networks(job: Job) -> Iterator[str]:
    for group in job.task_groups:
        subject = f"group {quote(group.name)}"
        yield from (f"{subject}: {each}" for each in _about_group(group))
        for task in group.tasks:
            yield from (f"{subject}, task {quote(task.name)}: {each}" for each in _about_task(task))


def _about_group(group: Group) -> Iterator[str]:
    network = group.network
    if network.mbits:
        yield f"mbits has been {_DEPRECATED}, and has no effect; remove it from the network block"
    if network.hostname and not group.has_sandbox:
        yield 'network.hostname has no effect without mode = "bridge"'
    if network.mode == "none" and network.ports:
        yield 'nothing outside can reach the ports of a network in the mode "none"'
    labels = {port.label for port in network.ports}
    for declared in declared_services(group) if group.has_sandbox else ():
        service = declared.service
        for check in service.checks:
            label = check.port_label or service.port_label
            goes_to_host = check.address_mode == "host" or not (check.address_mode or service.address)
            if check.type != "script" and goes_to_host and label.isdigit() and label not in labels:
                yield (
                    f"check {quote(check.name)} connects to port {label} of the host; "
                    'for that of the allocation, give the check address_mode = "alloc"'
                )


def _about_task(task: Task) -> Iterator[str]:
    for network in task.resources.networks:
        yield f"task network resources have been {_DEPRECATED}; move the ports to the group's network block"
        if network.mode not in ("", "host") or network.hostname or network.dns:
            yield "mode, hostname and dns have an effect only in the group's network block"
