"""gRPC's and etcd's errors, in an operator's words."""

import grpc

from muster.store.etcd.api import EtcdError, NoSpaceError
from muster.store.etcd.settings import EtcdSettings

_NO_SPACE = (
    "is over its space quota and takes no writes. Free space with `etcdctl compact REVISION` and "
    "`etcdctl defrag --cluster`, or raise --quota-backend-bytes; then run `etcdctl alarm disarm`"
)
_CAUSES = {
    "connection refused": "refused the connection",
    "errors resolving": "has a name that cannot be resolved",
    "no leader": "has no leader: most of its members are down, or cut off from it",
    "authentication failed": 'does not accept the password of the user "{username}"',
    "user name is empty": "demands a login: set server.etcd.username and a password",
    "permission denied": 'denies permission: the user needs a role with readwrite on the prefix "{prefix}/"',
    "certificate_verify_failed": "has a TLS certificate that server.etcd.ca_file does not vouch for",
    "hostname verification": "has a TLS certificate for another name or address",
    "wrong_version_number": "does not speak TLS: write its endpoint with http://",
}
# Which of these a rejected handshake gives is a matter of timing.
_HANG_UPS = (
    "socket closed",
    "connection reset",
    "broken pipe",
    "unwrap failed",
    "alert",
    "end of tcp stream",
)


def was_never_sent(error: grpc.RpcError) -> bool:
    return (error.details() or "").startswith(("failed to connect to all addresses", "errors resolving"))


def is_members_fault(error: grpc.RpcError) -> bool:
    """Another member may do better."""
    code = grpc.StatusCode
    return error.code() not in (
        code.INVALID_ARGUMENT,
        code.NOT_FOUND,
        code.OUT_OF_RANGE,
        code.PERMISSION_DENIED,
        code.RESOURCE_EXHAUSTED,
    )


def explain(error: grpc.RpcError, endpoint: str, settings: EtcdSettings) -> EtcdError:
    details = error.details() or error.code().name
    if "database space exceeded" in details:
        return NoSpaceError(f"etcd at {endpoint} {_NO_SPACE}")
    for sign, cause in _CAUSES.items():
        if sign in details.lower():
            cause = cause.format(username=settings.username, prefix=settings.prefix)
            return EtcdError(f"etcd at {endpoint} {cause}")
    if was_never_sent(error) and any(sign in details.lower() for sign in _HANG_UPS):
        advice = (
            "if it demands a TLS client certificate, server.etcd.cert_file must be one that it trusts"
            if endpoint.startswith("https:")
            else "if it speaks TLS, write its endpoint with https://"
        )
        return EtcdError(f"etcd at {endpoint} hung up at once: {advice}")
    return EtcdError(f"etcd at {endpoint} failed: {details.removeprefix('etcdserver: ')}")
