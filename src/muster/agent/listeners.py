"""Binds an agent's ports."""

import errno
import ipaddress
import socket
from contextlib import suppress

import structlog

from muster.agent.config import Listener
from muster.agent.errors import StartError
from muster.host.fingerprint import FingerprintError, task_address
from muster.lifecycle.variables import join_address

log = structlog.get_logger()


def bind(name: str, listener: Listener) -> socket.socket:
    family = socket.AF_INET6 if ":" in listener.host else socket.AF_INET
    try:
        return socket.create_server(
            (listener.host, listener.port),
            family=family,
            backlog=socket.SOMAXCONN,
            dualstack_ipv6=listener.host == "::",
        )
    except (OSError, ValueError) as error:
        causes: dict[int | None, str] = {
            errno.EADDRINUSE: f"it is already in use; stop what has it, or set ports {{ {name} = ... }}",
            errno.EADDRNOTAVAIL: "this machine does not have that address",
            errno.EACCES: "ports below 1024 need root",
        }
        cause = causes.get(getattr(error, "errno", None), str(error))
        raise StartError(
            f"cannot listen for {name} on {join_address(listener.host, listener.port)}: {cause}"
        ) from None


def bind_if_free(name: str, listener: Listener | None) -> socket.socket | None:
    """A real Consul, or another agent, often has the usual port. Only a configured one has to be free."""
    try:
        return bind(name, listener) if listener else None
    except StartError as error:
        if not (listener and listener.is_optional):
            raise
        log.warning(f"The agent goes on without its {name} port", cause=str(error))
        return None


def local_address(bound: socket.socket) -> str:
    """Where this machine's own programs reach it."""
    host, port, *_ = bound.getsockname()
    return join_address("127.0.0.1" if ipaddress.ip_address(host).is_unspecified else host, port)


def advertised_address(listener: Listener, bound: socket.socket) -> str:
    host, port, *_ = bound.getsockname()
    if listener.advertise:
        return (
            listener.advertise.removesuffix(":0") + f":{port}"
            if listener.advertise.endswith(":0")
            else listener.advertise
        )
    if ipaddress.ip_address(host).is_unspecified:
        with suppress(FingerprintError):
            _, host = task_address("")
    return join_address(host, port)
