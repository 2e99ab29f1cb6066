"""What the loop's and the thread's connections to etcd have in common."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import grpc
from aetcd import rpc

from muster.store.etcd.api import EtcdError
from muster.store.etcd.settings import EtcdSettings

OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.service_config_disable_resolution", 1),
    # A channel that failed is replaced, and the new one must not inherit its connection or its back-off.
    ("grpc.use_local_subchannel_pool", 1),
)
# A member that is cut off from the others then says so, and does not keep a call waiting.
REQUIRE_LEADER = (("hasleader", "true"),)


def target_of(endpoint: str) -> str:
    return f"dns:///{endpoint.partition('://')[2]}"


def tls_credentials(settings: EtcdSettings) -> grpc.ChannelCredentials | None:
    """Reads the files anew for each connection, so renewed certificates need no restart."""
    if not settings.endpoints[0].startswith("https:"):
        return None
    paths = (settings.ca_file or ssl.get_default_verify_paths().cafile, settings.key_file, settings.cert_file)
    try:
        return grpc.ssl_channel_credentials(*(Path(path).read_bytes() if path else None for path in paths))
    except OSError as error:
        raise EtcdError(f"cannot read {error.filename}, which etcd needs: {error.strerror}") from None


class Login:
    """It comes before the first call: etcd would otherwise take the client certificate's name as the user."""

    def __init__(self, settings: EtcdSettings) -> None:
        self.request = rpc.AuthenticateRequest(name=settings.username, password=settings.password)
        # Every member takes it. None until the next login, and empty while etcd asks for none.
        self.token: str | None = None if settings.username else ""

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        token = self.token
        return (*REQUIRE_LEADER, ("token", token)) if token else REQUIRE_LEADER

    @contextmanager
    def unless_needless(self) -> Iterator[None]:
        """So servers can be given their passwords before etcd demands them."""
        try:
            yield
        except grpc.RpcError as error:
            if "authentication is not enabled" not in (error.details() or ""):
                raise
            self.token = ""

    def expire(self, token: str | None, error: grpc.RpcError) -> bool:
        """True if a new login may cure the error. etcd has then refused the call before doing any of it."""
        signs = ["invalid auth token", "user name is empty", "revision of auth store is old"]
        if not token:
            signs.append("permission denied")
        if not self.request.name or not any(sign in (error.details() or "") for sign in signs):
            return False
        if self.token == token:
            self.token = None
        return True
