"""Changes to what this agent owns. They need no server, except to delete what another one owns."""

from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import quote, urlencode

from msgspec.structs import replace

from muster.api.call import Call
from muster.api.consul.agent_guard import AgentGuard
from muster.api.consul.reads import body_of, subject_of
from muster.api.consul.writes import delete_check, delete_service
from muster.api.leader import ask_leader
from muster.api.messages import HttpError, Response
from muster.model.entry import Health
from muster.model.outside import CheckDefinition, Definition
from muster.wire.consul.bodies import CheckBody, ServiceBody, UpdateBody
from muster.wire.consul.check_definitions import lone_check
from muster.wire.consul.fields import MAX_OUTPUT_CHARACTERS, health_in
from muster.wire.consul.registrations import service_definition
from muster.wire.decode import decode_request, printable

_NO_REASON = "Maintenance mode is enabled, and no reason was given."


async def register_service(call: Call) -> Response:
    definition = service_definition(body_of(call, ServiceBody))
    await _register(call, definition, replace_checks=call.parameters.switch("replace-existing-checks"))
    return Response(200, {})


async def register_check(call: Call) -> Response:
    await _register_lone(call, lone_check(body_of(call, CheckBody)))
    return Response(200, {})


async def deregister_service(call: Call) -> Response:
    registry = call.agent.registry
    if subject_of(call, "service ID") not in registry.holdings.services:
        return await _delete_elsewhere(call, "service", delete_service)
    await registry.deregister_service(call.subject, partial(AgentGuard(call).require_service, call.subject))
    return Response(200, {})


async def deregister_check(call: Call) -> Response:
    registry = call.agent.registry
    if subject_of(call, "check ID") not in registry.holdings.checks:
        return await _delete_elsewhere(call, "check", delete_check)
    await (guard := AgentGuard(call)).learn_names(call.subject)
    await registry.deregister_check(call.subject, partial(guard.require_check, call.subject))
    return Response(200, {})


def set_ttl_to(status: Health) -> Callable[[Call], Awaitable[Response]]:
    async def update(call: Call) -> Response:
        return await _update_ttl(call, status, call.parameters.text("note"))

    return update


async def update_ttl(call: Call) -> Response:
    # An output of any length is cut short, and not refused: a refusal would let the TTL run out.
    size = len(call.request.body)
    body = await call.compute(lambda: decode_request(call.request.body, UpdateBody, is_consuls=True), size)
    return await _update_ttl(call, health_in("Status", body.status), body.output)


async def set_node_maintenance(call: Call) -> Response:
    return await _set_maintenance(call, "_node_maintenance", "Node Maintenance Mode", "")


async def set_service_maintenance(call: Call) -> Response:
    service_id = subject_of(call, "service ID")
    return await _set_maintenance(
        call, f"_service_maintenance:{service_id}", "Service Maintenance Mode", service_id
    )


async def reload(call: Call) -> Response:
    await call.agent.reload()
    return Response(200, {})


async def _update_ttl(call: Call, status: Health, output: str) -> Response:
    check_id, guard = subject_of(call, "check ID"), AgentGuard(call)
    await guard.learn_names(check_id)
    guard.require_check(check_id)
    await call.agent.registry.update_ttl(check_id, (status, output))
    return Response(200, {})


async def _set_maintenance(call: Call, check_id: str, name: str, service_id: str) -> Response:
    if not call.parameters.text("enable"):
        raise HttpError(400, "Missing value for enable")
    registry = call.agent.registry
    if call.parameters.flag("enable"):
        notes = call.parameters.text("reason", _NO_REASON)[:MAX_OUTPUT_CHARACTERS]
        check = CheckDefinition(
            id=check_id, name=name, type="maintenance", service_id=service_id, notes=notes
        )
        await _register_lone(call, check)
    else:
        registry.require_service(service_id)
        await (guard := AgentGuard(call)).learn_names(check_id, service_id=service_id)

        def vet() -> None:
            guard.require_owner(service_id)
            guard.require_check(check_id)

        await registry.deregister_check(check_id, vet)
    return Response(200, {})


async def _register_lone(call: Call, check: CheckDefinition) -> None:
    """The registry knows this node's allocations, but only the catalog knows their services' ids."""
    registry, directory = call.agent.registry, call.agent.directory
    if registry.derives(check.service_id) and not directory.age:
        page = await directory.host(registry.reporter.host_name)
        if page and all(each.offer.id != check.service_id for each in page.entries):
            raise HttpError(
                404, f'ServiceID "{printable(check.service_id, 300)}" does not exist on this agent'
            )
    await _register(call, Definition(checks=(check,)))


async def _register(call: Call, definition: Definition, *, replace_checks: bool = False) -> None:
    guard, checks = AgentGuard(call), definition.checks
    await guard.admit_aliases(definition)
    owner = "" if definition.offer else checks[0].service_id
    await guard.learn_names(*(each.id for each in checks), service_id=owner)
    vet = partial(guard.require_registration, definition)
    await call.agent.registry.register(definition, replace_checks=replace_checks, vet=vet)


async def _delete_elsewhere(
    call: Call, kind: str, delete: Callable[[Call, str, str], Awaitable[None]]
) -> Response:
    own_name = call.agent.registry.reporter.host_name

    async def delete_here(call: Call) -> Response:
        await delete(call, call.subject, own_name)
        return Response(200, {})

    target = f"/v1/internal/deregister/{kind}/{quote(call.subject, safe='')}?{urlencode({'at': own_name})}"
    return await ask_leader(
        call, "consul", delete_here, instead=replace(call.request, target=target, body=b"")
    )
