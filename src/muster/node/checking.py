"""Runs one probe of one check."""

from msgspec.structs import replace

from muster.catalog.declared import Declared
from muster.catalog.location import Whereabouts, locate, why_nowhere
from muster.drivers.driver import DriverError
from muster.lifecycle.observations import Probed
from muster.model.interpolation import interpolate
from muster.model.job import Group
from muster.model.process import DriverNetwork
from muster.model.service import Check
from muster.node.context import Context
from muster.node.facilities import Facilities
from muster.text.duration import format_duration


async def probe_once(
    check_id: str,
    declared: Declared,
    check: Check,
    group: Group,
    at_start: dict[str, str],
    context: Context,
    node: Facilities,
    network: DriverNetwork | None = None,
) -> Probed:
    """`network` is what the driver gave the process of the service's task."""
    service = declared.service
    if check.type == "script":
        return await _run_script(check_id, check, declared, group, context, node)
    texts: tuple[str, ...] = (
        service.address,
        service.port_label,
        check.port_label,
        check.path,
        check.body,
        check.method,
    )
    texts += (check.tls_server_name, check.grpc_service)
    needs_variables = check.header or any("${" in text for text in texts)
    variables = context.variables(declared.owner) | at_start if needs_variables else {}
    check = replace(
        check,
        path=interpolate(check.path, variables),
        body=interpolate(check.body, variables),
        method=interpolate(check.method, variables),
        tls_server_name=interpolate(check.tls_server_name, variables),
        grpc_service=interpolate(check.grpc_service, variables),
        header={
            name: tuple(interpolate(value, variables) for value in values)
            for name, values in check.header.items()
        },
    )
    given = "" if check.address_mode else interpolate(service.address, variables)
    label = interpolate(check.port_label or service.port_label, variables)
    sandbox_address = context.sandbox.address if context.sandbox else ""
    known = Whereabouts(context.assignment, node.profile.address, sandbox_address, True, network)
    # As in Nomad, a check does not inherit its service's mode.
    host, port = locate(declared, check.address_mode or "host", given, label, known)
    if not host:
        return Probed(check_id, "critical", why_nowhere(declared))
    probed = await node.prober.probe(check_id, check, host, port)
    # Nomad's own checks have no warning.
    return (
        replace(probed, status="critical")
        if probed.status == "warning" and service.provider == "nomad"
        else probed
    )


async def _run_script(
    check_id: str, check: Check, declared: Declared, group: Group, context: Context, node: Facilities
) -> Probed:
    task = group.task(check.task_name or declared.service.task_name or declared.tasks[0])
    assert task is not None, "a job that names an unknown task is refused"
    variables = context.variables(task.name)
    command = [interpolate(word, variables) for word in (check.command, *check.args)]
    try:
        result = await node.drivers[task.driver].execute(context.launch(task, 0), command, check.timeout)
    except DriverError as error:
        return Probed(check_id, "critical", str(error))
    if result.code is None:
        return Probed(
            check_id, "critical", f"timed out after {format_duration(check.timeout)}\n{result.output}".strip()
        )
    if result.code == 0:
        return Probed(check_id, "passing", result.output)
    return Probed(
        check_id, "warning" if result.code == 1 else "critical", result.output or f"exit code {result.code}"
    )
