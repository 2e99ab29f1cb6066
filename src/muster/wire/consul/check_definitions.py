"""From what was sent to a check that an agent can run. Everything here raises InputError."""

from urllib.parse import urlsplit

from muster.model.entry import SERF_CHECK
from muster.model.outside import CheckDefinition
from muster.text.duration import SECOND
from muster.wire.consul.bodies import CheckBody
from muster.wire.consul.fields import (
    MAX_OUTPUT_CHARACTERS,
    duration_in,
    health_in,
    name_in,
    refuse_unsupported,
)
from muster.wire.decode import InputError, printable

MIN_INTERVAL = SECOND
_TIMEOUTS = {"http": 10 * SECOND, "tcp": 10 * SECOND, "grpc": 10 * SECOND, "script": 30 * SECOND}


def lone_check(body: CheckBody) -> CheckDefinition:
    return define_check(body, body.name, name_in("the check's Name", body.name), body.service_id)


def define_check(body: CheckBody, default_id: str, default_name: str, service_id: str) -> CheckDefinition:
    check_id = name_in("the check's ID", body.check_id or body.id or default_id)
    try:
        return _define(body, check_id, name_in("Name", body.name or default_name), service_id)
    except InputError as error:
        raise InputError(f'Invalid check "{printable(check_id)}": {error}') from None


def _define(body: CheckBody, check_id: str, name: str, service_id: str) -> CheckDefinition:
    refuse_unsupported(
        body,
        Script=body.script,
        DockerContainerID=body.docker_container_id,
        UDP=body.udp,
        TCPUseTLS=body.tcp_use_tls,
        H2PING=body.h2ping,
        OSService=body.os_service,
        DisableRedirects=body.disable_redirects,
    )
    if check_id == SERF_CHECK or check_id.startswith(("_node_maintenance", "_service_maintenance:")):
        raise InputError("that id is the agent's own")
    ttl, interval, args = (
        duration_in("TTL", body.ttl),
        duration_in("Interval", body.interval),
        body.args or body.script_args,
    )
    given = {"http": body.http, "tcp": body.tcp, "grpc": body.grpc, "script": args, "ttl": ttl}
    kinds = [
        kind for kind, value in (given | {"alias": body.alias_node or body.alias_service}).items() if value
    ]
    if len(kinds) != 1:
        raise InputError("it needs exactly one of HTTP, TCP, GRPC, Args, TTL and AliasService or AliasNode")
    (kind,) = kinds
    if (kind in _TIMEOUTS) != bool(interval):
        raise InputError("Interval is for HTTP, TCP, GRPC and script checks, and they must have one")
    counts = (body.success_before_passing, body.failures_before_warning, body.failures_before_critical)
    if min(*counts, body.output_max_size) < 0:
        raise InputError("a threshold or a size must not be negative")
    if any("\0" in each for each in args):
        raise InputError("Args must not hold a NUL byte")
    return CheckDefinition(
        id=check_id,
        name=name,
        type=kind,
        service_id=service_id,
        notes=body.notes[:MAX_OUTPUT_CHARACTERS],
        initial_status=health_in("Status", body.status or "critical"),
        target=_target(kind, body.http or body.tcp or body.grpc),
        method=body.method,
        header=body.header,
        body=body.body,
        use_tls=body.grpc_use_tls,
        tls_server_name=body.tls_server_name and name_in("TLSServerName", body.tls_server_name),
        tls_skip_verify=body.tls_skip_verify,
        args=args,
        alias_node=body.alias_node,
        alias_service=body.alias_service,
        interval=interval and max(interval, MIN_INTERVAL),
        timeout=duration_in("Timeout", body.timeout) or _TIMEOUTS.get(kind, 0),
        ttl=ttl,
        success_before_passing=counts[0],
        failures_before_warning=counts[1],
        failures_before_critical=counts[2],
        deregister_after=duration_in(
            "DeregisterCriticalServiceAfter", body.deregister_critical_service_after
        ),
        max_output=min(body.output_max_size or MAX_OUTPUT_CHARACTERS, MAX_OUTPUT_CHARACTERS),
    )


def _target(kind: str, target: str) -> str:
    if not target:
        return ""
    try:
        url = urlsplit(target if kind == "http" else f"//{target}")
        port = url.port
    except ValueError:
        url, port = urlsplit(""), None
    if kind == "http" and not (url.scheme in ("http", "https") and url.hostname):
        raise InputError(f'HTTP must be an http or https URL, not "{printable(target)}"')
    if kind != "http" and (not port or (kind == "tcp" and url.path)):
        raise InputError(f'{kind.upper()} must be "host:port", not "{printable(target)}"')
    return target
