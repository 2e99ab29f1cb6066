"""Writes that the server decides: straight into the catalog, and deletions from anywhere."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from muster.api.call import Call
from muster.api.consul.reads import body_of, require_datacenter, subject_of
from muster.api.messages import HttpError, Response, json_response
from muster.control.external import register_external
from muster.control.refusal import ConflictError, NotFoundError
from muster.control.removal import choose_host, refuse_derived, remove_check, remove_host, remove_service
from muster.model.entry import Entry
from muster.model.query import HostPage
from muster.wire.consul.bodies import DeregisterBody, RegisterBody
from muster.wire.consul.registrations import catalog_registration
from muster.wire.decode import printable


async def register(call: Call) -> Response:
    body = body_of(call, RegisterBody)
    require_datacenter(call, body.datacenter)
    await call.server.submit(partial(register_external, registration=catalog_registration(body)))
    return json_response(True)


async def deregister(call: Call) -> Response:
    """As in Consul, what is not there counts as deleted. Only the given Node is touched."""
    body = body_of(call, DeregisterBody)
    require_datacenter(call, body.datacenter)
    if not (body.node or body.service_id or body.check_id):
        raise HttpError(400, "Must provide a Node, a ServiceID or a CheckID")
    with suppress(NotFoundError):
        if body.service_id:
            await delete_service(call, body.service_id, body.node, only_there=bool(body.node))
        elif body.check_id:
            await delete_check(call, body.check_id, body.node, only_there=bool(body.node))
        else:
            await call.server.submit(partial(remove_host, name=body.node, for_good=True))
    return json_response(True)


async def force_leave(call: Call) -> Response:
    name = subject_of(call, "node name")
    host = call.state.hosts.get(name.lower())
    if host is None or host.agent is None:
        raise HttpError(404, f'No agent is named "{printable(name)}"')
    await call.server.submit(partial(remove_host, name=name, for_good=False))
    return Response(200, {})


async def delete_service(call: Call, service_id: str, asked_at: str, *, only_there: bool = False) -> None:
    what = f'service "{printable(service_id, 300)}"'
    found = {
        page.place.name: entry
        for page in _pages(call, asked_at, only_there)
        for entry in page.entries
        if entry.offer.id == service_id
    }
    host_name = choose_host(found, asked_at, what)
    if (host_name.lower(), service_id) not in call.state.outside_services:
        raise refuse_derived(call.state, found[host_name], what)
    await call.server.submit(partial(remove_service, host_name=host_name, service_id=service_id))


async def delete_check(call: Call, check_id: str, asked_at: str, *, only_there: bool = False) -> None:
    what = f'check "{printable(check_id, 300)}"'
    found: dict[str, Entry | None] = {}
    for page in _pages(call, asked_at, only_there):
        for entry, checks in [(None, page.checks), *((each, each.own_checks) for each in page.entries)]:
            if any(each.id == check_id for each in checks):
                found[page.place.name] = entry
    host_name = choose_host(found, asked_at, what)
    if (host_name.lower(), check_id) not in call.state.outside_checks:
        entry = found[host_name]
        raise (
            refuse_derived(call.state, entry, what)
            if entry
            else ConflictError(f"{what} follows its agent's heartbeat")
        )
    await call.server.submit(partial(remove_check, host_name=host_name, check_id=check_id))


async def delete_service_for_agent(call: Call) -> Response:
    await delete_service(call, call.subject, call.parameters.text("at"))
    return Response(200, {})


async def delete_check_for_agent(call: Call) -> Response:
    await delete_check(call, call.subject, call.parameters.text("at"))
    return Response(200, {})


def _pages(call: Call, host_name: str, only_there: bool) -> Iterator[HostPage]:
    consul = call.server.catalog.consul
    return filter(None, [consul.host(host_name)]) if only_there else consul.hosts()
