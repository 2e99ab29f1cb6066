"""Writes that the server decides: straight into the catalog, and deletions from anywhere."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NoReturn

from muster.api.call import Call
from muster.api.consul.guards import require, require_all
from muster.api.consul.reads import body_of, require_datacenter, subject_of
from muster.api.messages import HttpError, Response, json_response
from muster.control.catalog_rights import Right, rights_to_register, service_right
from muster.control.external import register_external
from muster.control.mirror import refuse_mirrored
from muster.control.refusal import ConflictError, NotFoundError
from muster.control.removal import choose_host, refuse_derived, remove_check, remove_host, remove_service
from muster.model.entry import Entry
from muster.model.moment import Moment
from muster.model.query import HostPage
from muster.state.changes import Changes
from muster.state.host_contents import HostContents
from muster.state.state import State
from muster.wire.consul.bodies import DeregisterBody, RegisterBody
from muster.wire.consul.registrations import catalog_registration
from muster.wire.decode import printable


async def register(call: Call) -> Response:
    body = body_of(call, RegisterBody)
    require_datacenter(call, body.datacenter)
    registration = catalog_registration(body)

    def decide(state: State, moment: Moment) -> Changes:
        if not call.may.is_management:
            require_all(call, rights_to_register(state, registration))
        return register_external(state, moment, registration)

    await call.server.submit(decide)
    return json_response(True)


async def deregister(call: Call) -> Response:
    """As in Consul, what is not there counts as deleted. Only the given Node is touched."""
    body = body_of(call, DeregisterBody)
    require_datacenter(call, body.datacenter)
    if not (body.node or body.service_id or body.check_id):
        raise HttpError(400, "Must provide a Node, a ServiceID or a CheckID")
    with suppress(NotFoundError):
        if body.service_id:
            await delete_service(call, body.service_id, body.node, in_catalog=True)
        elif body.check_id:
            await delete_check(call, body.check_id, body.node, in_catalog=True)
        else:
            require(call, "node", body.node, "write")
            await call.server.submit(partial(remove_host, name=body.node, for_good=True))
    return json_response(True)


async def force_leave(call: Call) -> Response:
    name = subject_of(call, "node name")
    host = call.state.hosts.get(name.lower())
    if host is None or host.agent is None:
        raise HttpError(404, f'No agent is named "{printable(name)}"')
    await call.server.submit(partial(remove_host, name=name, for_good=False))
    return Response(200, {})


async def delete_service(call: Call, service_id: str, asked_at: str, *, in_catalog: bool = False) -> None:
    """Through the catalog's route, a given node is the only one meant, and the right to write it will do."""
    what = f'service "{printable(service_id, 300)}"'
    pages = _pages(call, asked_at, in_catalog)
    entries = [entry for page in pages for entry in page.entries if entry.offer.id == service_id]
    # What cannot be deleted here makes nothing ambiguous.
    found = {each.place.name: each for each in entries if not each.is_mirrored}
    if entries and not found:
        _refuse_mirrored(call, entries[0].place.name, entries[0], what, in_catalog)
    host_name = _choose(call, found, asked_at, what, in_catalog)
    if (host_name.lower(), service_id) not in call.state.outside_services:
        raise refuse_derived(call.state, found[host_name], what)

    def decide(state: State, moment: Moment) -> Changes:
        if entry := HostContents(state, host_name).entry(service_id):
            require_all(call, [_right(call, host_name, entry, in_catalog)])
        return remove_service(state, moment, host_name, service_id)

    await call.server.submit(decide)


async def delete_check(call: Call, check_id: str, asked_at: str, *, in_catalog: bool = False) -> None:
    what = f'check "{printable(check_id, 300)}"'
    found: dict[str, Entry | None] = {}
    mirrored: dict[str, Entry | None] = {}
    for page in _pages(call, asked_at, in_catalog):
        for entry, checks in [(None, page.checks), *((each, each.own_checks) for each in page.entries)]:
            if any(each.id == check_id for each in checks):
                is_mirrored = entry.is_mirrored if entry else page.place.name.lower() not in call.state.hosts
                (mirrored if is_mirrored else found)[page.place.name] = entry
    if mirrored and not found:
        _refuse_mirrored(call, *next(iter(mirrored.items())), what, in_catalog)
    host_name = _choose(call, found, asked_at, what, in_catalog)
    if (host_name.lower(), check_id) not in call.state.outside_checks:
        entry = found[host_name]
        raise (
            refuse_derived(call.state, entry, what)
            if entry
            else ConflictError(f"{what} follows its agent's heartbeat")
        )

    def decide(state: State, moment: Moment) -> Changes:
        contents = HostContents(state, host_name)
        if check := contents.check(check_id):
            owner = contents.entry(check.service_id) if check.service_id else None
            require_all(call, [_right(call, host_name, owner, in_catalog)])
        return remove_check(state, moment, host_name, check_id)

    await call.server.submit(decide)


async def delete_service_for_agent(call: Call) -> Response:
    await delete_service(call, call.subject, call.parameters.text("at"))
    return Response(200, {})


async def delete_check_for_agent(call: Call) -> Response:
    await delete_check(call, call.subject, call.parameters.text("at"))
    return Response(200, {})


def _refuse_mirrored(
    call: Call, host_name: str, entry: Entry | None, what: str, in_catalog: bool
) -> NoReturn:
    require_all(call, [_right(call, host_name, entry, in_catalog)])
    raise refuse_mirrored(what)


def _choose(call: Call, found: Mapping[str, Entry | None], asked_at: str, what: str, in_catalog: bool) -> str:
    """What another team has under the same id makes nothing ambiguous. The asked node's own comes first."""
    rights = {name: _right(call, name, entry, in_catalog) for name, entry in found.items()}
    meant = [name for name in rights if name.lower() == asked_at.lower()] or list(rights)
    allowed = [name for name in meant if rights[name].is_held(call.may)]
    if not allowed:
        require_all(call, (rights[name] for name in meant))
    if len(allowed) > 1 and not all(call.may.consul.allows("node", name, "read") for name in allowed):
        raise ConflictError(
            f"{what} is ambiguous: several nodes have it. Ask the agent that has the one you mean"
        )
    return choose_host(allowed, asked_at, what)


def _right(call: Call, host_name: str, entry: Entry | None, in_catalog: bool) -> Right:
    """To delete this service or a check of it, or else a check of the node."""
    on_node = Right("node", host_name, label="the check's node")
    if entry is None or (in_catalog and on_node.is_held(call.may)):
        return on_node
    return service_right(entry.offer.id, entry.offer.name)


def _pages(call: Call, host_name: str, in_catalog: bool) -> Iterator[HostPage]:
    consul = call.server.catalog.consul
    return filter(None, [consul.host(host_name)]) if in_catalog and host_name else consul.hosts()
