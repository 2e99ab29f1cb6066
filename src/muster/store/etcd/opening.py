"""Loads gRPC, which is large and optional, only for a server that uses etcd."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from muster.store.etcd.settings import EtcdSettings
from muster.store.store import StoreError

if TYPE_CHECKING:
    from muster.store.etcd.client import GrpcEtcd

# gRPC takes these only from the environment, once.
_GRPC_VARIABLES = {
    "GRPC_VERBOSITY": "NONE",
    "GRPC_ENABLE_FORK_SUPPORT": "0",  # It would pause gRPC at each script check, whose child only executes.
    "GRPC_DNS_RESOLVER": "native",  # Names mean what they mean to the rest of the agent.
}


def open_etcd(settings: EtcdSettings, steady: Callable[[], int]) -> "GrpcEtcd":
    """Call it on the loop. It connects at the first call."""
    with _grpc_variables():
        try:
            from muster.store.etcd.client import GrpcEtcd
        except ImportError as error:
            raise StoreError(
                f"server.etcd needs packages that are not installed ({error}). "
                "Install Muster again as you did before, with [etcd] after the name of its folder or wheel"
            ) from None
        return GrpcEtcd(settings, steady)


@contextmanager
def _grpc_variables() -> Iterator[None]:
    """Only for a moment, since tasks inherit the agent's environment."""
    added = {name: value for name, value in _GRPC_VARIABLES.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
