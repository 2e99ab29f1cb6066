"""Deleting what is not a workload's, from any agent and for good."""

from collections.abc import Iterable

from muster.catalog.hosts import is_down
from muster.control.mirror import refuse_mirrored
from muster.control.outside_records import on_host
from muster.control.refusal import ConflictError, NotFoundError
from muster.model.entry import Entry
from muster.model.host import Host
from muster.model.moment import Moment
from muster.model.outside import OutsideCheck, OutsideService, Tombstone
from muster.state.changes import Changes
from muster.state.state import State

_NAMED_HOSTS = 5


def choose_host(holders: Iterable[str], asked_at: str, what: str) -> str:
    """Of the hosts that have an id, the one that a request without a node means."""
    names = sorted(set(holders))
    if not names:
        raise NotFoundError(f"Unknown {what}")
    if own := [name for name in names if name.lower() == asked_at.lower()]:
        return own[0]
    if len(names) > 1:
        more = f" and {len(names) - _NAMED_HOSTS:,} more" if len(names) > _NAMED_HOSTS else ""
        raise ConflictError(
            f"{what} is ambiguous: it is on {', '.join(names[:_NAMED_HOSTS])}{more}. "
            "Ask the agent that has the one you mean, or give its Node to /v1/catalog/deregister"
        )
    return names[0]


def refuse_derived(state: State, entry: Entry, what: str) -> ConflictError:
    """For something that is listed, and is not stored."""
    if entry.is_mirrored:
        return refuse_mirrored(what)
    if allocation := state.allocations.get(entry.allocation_id):
        return refuse_workload(what, allocation.key, allocation.assignment.namespace)
    return ConflictError(
        f'{what} cannot be deleted: it is listed because the agent "{entry.place.name}" runs'
    )


def refuse_workload(what: str, allocation_id: str, namespace: str) -> ConflictError:
    flag = "" if namespace == "default" else f"-namespace={namespace} "
    return ConflictError(
        f"{what} cannot be deleted: it is listed because allocation {allocation_id} runs it. "
        f"To stop that, run: muster alloc stop {flag}{allocation_id}"
    )


def refuse_defined(what: str, file: str, host_name: str) -> ConflictError:
    return ConflictError(
        f'{what} cannot be deleted: {file} on "{host_name}" defines it. '
        "Take it out of there, and reload that agent"
    )


def remove_service(state: State, moment: Moment, host_name: str, service_id: str) -> Changes:
    """Its checks go with it."""
    service = state.outside_services.get((host_name.lower(), service_id))
    if service is None:
        return Changes()
    host = state.hosts[service.host]
    if service.file:
        raise refuse_defined(f'service "{service_id}"', service.file, host.name)
    checks = [
        each for each in state.outside_checks.by("host", host.key) if each.check.service_id == service_id
    ]
    return Changes(_tombstones(moment, host, [service]), [service, *checks])


def remove_check(state: State, moment: Moment, host_name: str, check_id: str) -> Changes:
    check = state.outside_checks.get((host_name.lower(), check_id))
    if check is None:
        return Changes()
    host = state.hosts[check.host]
    if check.file:
        raise refuse_defined(f'check "{check_id}"', check.file, host.name)
    return Changes(_tombstones(moment, host, [check]), [check])


def remove_host(state: State, moment: Moment, name: str, *, for_good: bool) -> Changes:
    """Unless it is `for_good`, what its agent owns comes back if the agent does."""
    host = state.hosts.get(name.lower())
    if host is None:
        if (name.lower(), "") in state.mirrored:
            raise refuse_mirrored(f'node "{name}"')
        return Changes()
    if host.agent and not is_down(host, state.nodes.get(host.agent_id)):
        raise ConflictError(f'node "{host.name}" cannot be deleted: it is listed because its agent runs')
    records = on_host(state, host.key)
    buried = [each for each in records if for_good and not each.file]
    return Changes(_tombstones(moment, host, buried), [host, *records])


def _tombstones(
    moment: Moment, host: Host, records: Iterable[OutsideService | OutsideCheck]
) -> list[Tombstone]:
    return [
        Tombstone(agent_id=host.agent_id, serial=each.serial, time=moment.time)
        for each in records
        if each.serial
    ]
