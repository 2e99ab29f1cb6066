"""Renews a lease on a thread, so that a busy loop does not cost a server its lease."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import grpc
from aetcd import rpc

from muster.store.etcd.api import EtcdError, Lease
from muster.store.etcd.channels import OPTIONS, REQUIRE_LEADER, Login, target_of, tls_credentials
from muster.store.etcd.settings import EtcdSettings
from muster.text.duration import SECOND

_PATIENCE_SECONDS = 0.7  # Leaves time to try other members before a lease runs out.
_PAUSE_SECONDS = 0.1  # After every member has failed.


class Keeper:
    def __init__(
        self, settings: EtcdSettings, login: Login, position: int, steady: Callable[[], int]
    ) -> None:
        self._settings, self._login, self._position, self._steady = settings, login, position, steady
        self._channel: grpc.Channel | None = None
        self._stopped = threading.Event()
        self._ended: Future[None] = Future()
        self._ended.set_running_or_notify_cancel()

    @property
    def is_running(self) -> bool:
        return not self._ended.done()

    async def keep(
        self, lease: Lease, interval: int, is_wanted: Callable[[], bool], on_renewed: Callable[[int], None]
    ) -> None:
        def run() -> None:
            try:
                self._renew_until_gone(lease, interval, is_wanted, on_renewed)
            except Exception as error:
                self._ended.set_exception(error)
            else:
                self._ended.set_result(None)

        threading.Thread(target=run, name="etcd lease", daemon=True).start()
        try:
            await asyncio.wrap_future(self._ended)
        finally:
            self._stopped.set()

    async def close(self) -> None:
        self._stopped.set()
        await asyncio.wrap_future(self._ended)

    def _renew_until_gone(
        self, lease: Lease, interval: int, is_wanted: Callable[[], bool], on_renewed: Callable[[int], None]
    ) -> None:
        pause, failures, members = 0.0, 0, len(self._settings.endpoints)
        try:
            while not self._stopped.wait(pause):
                sent = self._steady()
                try:
                    if is_wanted():
                        if not self._renew(lease) or self._stopped.is_set():
                            return
                        on_renewed(sent)
                    pause, failures = max(0, sent + interval - self._steady()) / SECOND, 0
                except (grpc.RpcError, EtcdError):
                    self._disconnect()
                    self._position, failures = (self._position + 1) % members, failures + 1
                    pause = 0 if failures % members else _PAUSE_SECONDS
        finally:
            self._disconnect()

    def _renew(self, lease: Lease) -> bool:
        """False if it is gone."""
        channel = self._connect()
        # etcd's method is a stream. With one message each way it needs no further thread.
        renew: Any = channel.unary_unary(
            "/etcdserverpb.Lease/LeaseKeepAlive",
            rpc.LeaseKeepAliveRequest.SerializeToString,
            rpc.LeaseKeepAliveResponse.FromString,
        )
        request = rpc.LeaseKeepAliveRequest(ID=lease.id)
        token = self._login.token
        try:
            return bool(renew(request, _PATIENCE_SECONDS, self._login.metadata).TTL > 0)
        except grpc.RpcError as error:
            if self._login.expire(token, error):
                with self._login.unless_needless():
                    log_in = rpc.AuthStub(channel).Authenticate
                    self._login.token = log_in(self._login.request, _PATIENCE_SECONDS, REQUIRE_LEADER).token
            raise

    def _connect(self) -> grpc.Channel:
        if self._channel is None:
            target = target_of(self._settings.endpoints[self._position])
            credentials = tls_credentials(self._settings)
            self._channel = (
                grpc.secure_channel(target, credentials, OPTIONS)
                if credentials
                else grpc.insecure_channel(target, OPTIONS)
            )
        return self._channel

    def _disconnect(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel = None
