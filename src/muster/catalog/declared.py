"""The services and checks that a group declares, and the tasks that each one stands on."""

import hashlib
import weakref
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from muster.model.job import Group
from muster.model.service import Check, Service


class Declared(Struct, frozen=True, kw_only=True):
    service: Service
    owner: str  # The task's name, or "" for a group service.
    tasks: tuple[str, ...]  # The owner, or the group's main tasks.
    checks: dict[str, Check]  # By id.


_by_group: dict[int, tuple[Declared, ...]] = {}  # By identity, for as long as the group exists.


def declared_services(group: Group) -> tuple[Declared, ...]:
    known = _by_group.get(id(group))
    if known is None:
        known = _by_group[id(group)] = tuple(_read(group))
        weakref.finalize(group, _by_group.pop, id(group))
    return known


def _read(group: Group) -> Iterator[Declared]:
    main_tasks = tuple(task.name for task in group.tasks if task.hook == "main")
    for service in group.services:
        yield _declare(service, "", main_tasks)
    for task in group.tasks:
        for service in task.services:
            yield _declare(service, task.name, (task.name,))


def _declare(service: Service, owner: str, tasks: tuple[str, ...]) -> Declared:
    checks = {_check_id(owner, service, check): check for check in service.checks}
    return Declared(service=service, owner=owner, tasks=tasks, checks=checks)


def _check_id(owner: str, service: Service, check: Check) -> str:
    """Covers what is probed, and not tags or timing, so that a result survives an update of those.

    Stored reports use these ids: changing the recipe is a change of the stored format.
    """
    probed: tuple[object, ...] = (
        (owner, service.name, service.port_label, service.address),
        (check.name, check.type, check.task_name, check.port_label, check.command, check.args),
        (check.protocol, check.method, check.path, check.header, check.body),
        (check.tls_server_name, check.tls_skip_verify),
    )
    if check.type == "grpc":
        probed += (check.grpc_service, check.grpc_use_tls)
    return hashlib.blake2b(msgspec.json.encode(probed, order="sorted"), digest_size=16).hexdigest()
