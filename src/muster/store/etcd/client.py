"""Real etcd, over gRPC."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import grpc
from aetcd import rpc

from muster.host.runtime import timeout_without_lag
from muster.store.etcd.api import EtcdError, Lease, Page, Put, Span
from muster.store.etcd.causes import explain, is_members_fault, was_never_sent
from muster.store.etcd.channels import OPTIONS, REQUIRE_LEADER, Login, target_of, tls_credentials
from muster.store.etcd.keeper import Keeper
from muster.store.etcd.settings import EtcdSettings
from muster.text.duration import SECOND, format_duration

_REST_AFTER_REJECTION = 3 * SECOND  # Each try at a password costs etcd a bcrypt hash.


class _Connection:
    def __init__(self, settings: EtcdSettings, endpoint: str) -> None:
        target, credentials = target_of(endpoint), tls_credentials(settings)
        self.endpoint = endpoint
        self.channel = (
            grpc.aio.secure_channel(target, credentials, OPTIONS)
            if credentials
            else grpc.aio.insecure_channel(target, OPTIONS)
        )
        stubs = (rpc.KVStub, rpc.LeaseStub, rpc.WatchStub, rpc.AuthStub)
        self.methods = {name: call for stub in stubs for name, call in vars(stub(self.channel)).items()}
        self.calls = 0  # Under way. Watches do not count.


class GrpcEtcd:
    """An `Etcd` that stays with one member until that fails. Make it with `open_etcd`."""

    def __init__(self, settings: EtcdSettings, steady: Callable[[], int]) -> None:
        self._settings, self._steady = settings, steady
        self._login, self._logging_in = Login(settings), asyncio.Lock()
        self._rejection: tuple[int, str] | None = None  # Until when it stands, and why.
        self._position = 0
        self._current: _Connection | None = None
        self._closing: set[asyncio.Task[None]] = set()
        self._keepers: list[Keeper] = []
        self._is_closed = False
        self._connect()

    async def read(self, span: Span, *, limit: int, patience: int) -> Page:
        reply = await self._call("Range", rpc.RangeRequest(**_range(span), limit=limit), patience)
        return Page({each.key.decode(errors="replace"): each.value for each in reply.kvs}, reply.more)

    async def transact(
        self, expected: Mapping[str, bytes | None], changes: Sequence[Put | Span], *, patience: int
    ) -> int | None:
        request = rpc.TxnRequest(
            compare=[_comparison(key, value) for key, value in expected.items()],
            success=[_operation(change) for change in changes],
        )
        reply = await self._call("Txn", request, patience)
        return reply.header.revision if reply.succeeded else None

    async def watch(self, span: Span) -> AsyncGenerator[None, None]:
        connection = self._connect()
        request = rpc.WatchRequest(create_request=rpc.WatchCreateRequest(**_range(span)))
        call = None
        try:
            with _closing_as_error(connection):
                await self._log_in(connection)
                call = connection.methods["Watch"]([request], metadata=self._login.metadata)
                async for reply in call:
                    if reply.canceled:
                        raise EtcdError(f"etcd at {connection.endpoint} ended a watch: {reply.cancel_reason}")
                    # Also when it is created: there may have been changes since it was asked for.
                    yield
        except grpc.RpcError as error:
            if is_members_fault(error):
                self._leave(connection)
            raise explain(error, connection.endpoint, self._settings) from None
        finally:
            if call:
                call.cancel()
        raise EtcdError(f"etcd at {connection.endpoint} ended a watch")

    async def grant(self, ttl: int, *, patience: int) -> Lease:
        reply = await self._call("LeaseGrant", rpc.LeaseGrantRequest(TTL=-(-ttl // SECOND)), patience)
        return Lease(reply.ID, reply.TTL * SECOND)

    async def keep_alive(
        self, lease: Lease, interval: int, is_wanted: Callable[[], bool], on_renewed: Callable[[int], None]
    ) -> None:
        keeper = Keeper(self._settings, self._login, self._position, self._steady)
        self._keepers = [*(each for each in self._keepers if each.is_running), keeper]
        await keeper.keep(lease, interval, is_wanted, on_renewed)

    async def revoke(self, lease: Lease, *, patience: int) -> None:
        await self._call("LeaseRevoke", rpc.LeaseRevokeRequest(ID=lease.id), patience, "lease not found")

    async def compact(self, revision: int, *, patience: int) -> None:
        await self._call("Compact", rpc.CompactionRequest(revision=revision), patience, "has been compacted")

    async def close(self) -> None:
        self._is_closed = True
        if self._current:
            self._leave(self._current)
        await asyncio.gather(*self._closing, *(keeper.close() for keeper in self._keepers))

    async def _call(self, method: str, request: Any, patience: int, harmless: str = "") -> Any:
        """Passes over the members to which it cannot connect, since those have not seen the request."""
        failures: list[str] = []
        try:
            async with timeout_without_lag(patience):
                while True:
                    connection = self._connect()
                    try:
                        return await self._ask(connection, method, request)
                    except grpc.RpcError as error:
                        if harmless and harmless in (error.details() or ""):
                            return None
                        if is_members_fault(error):
                            self._leave(connection)
                        failure = explain(error, connection.endpoint, self._settings)
                        if not was_never_sent(error):
                            raise failure from None
                        failures.append(str(failure))
                        if len(failures) == len(self._settings.endpoints):
                            raise EtcdError("; ".join(sorted(set(failures)))) from None
        except TimeoutError:
            self._leave(connection)
            waited = format_duration(patience)
            raise EtcdError(f"etcd at {connection.endpoint} did not answer within {waited}") from None

    async def _ask(self, connection: _Connection, method: str, request: Any) -> Any:
        connection.calls += 1
        try:
            token = await self._log_in(connection)
            try:
                return await connection.methods[method](request, metadata=self._login.metadata)
            except grpc.RpcError as error:
                if not self._login.expire(token, error):
                    raise
            await self._log_in(connection)
            return await connection.methods[method](request, metadata=self._login.metadata)
        finally:
            connection.calls -= 1
            self._close_if_unused(connection)

    async def _log_in(self, connection: _Connection) -> str | None:
        if self._login.token is None:
            async with self._logging_in:
                if self._login.token is None:
                    await self._authenticate(connection)
        return self._login.token

    async def _authenticate(self, connection: _Connection) -> None:
        if self._rejection and self._steady() < self._rejection[0]:
            raise EtcdError(self._rejection[1])
        try:
            with self._login.unless_needless():
                log_in = connection.methods["Authenticate"]
                self._login.token = (await log_in(self._login.request, metadata=REQUIRE_LEADER)).token
        except grpc.RpcError as error:
            if not is_members_fault(error):
                cause = explain(error, connection.endpoint, self._settings)
                self._rejection = self._steady() + _REST_AFTER_REJECTION, str(cause)
            raise

    def _connect(self) -> _Connection:
        if self._is_closed:
            raise EtcdError("the connection to etcd is closed")
        if self._current is None:
            self._current = _Connection(self._settings, self._settings.endpoints[self._position])
        return self._current

    def _leave(self, connection: _Connection) -> None:
        """Of several calls that fail together, only the first moves on."""
        if connection is self._current:
            self._current, self._position = None, (self._position + 1) % len(self._settings.endpoints)
            self._close_if_unused(connection)

    def _close_if_unused(self, connection: _Connection) -> None:
        if connection is not self._current and not connection.calls:
            self._closing.add(task := asyncio.create_task(connection.channel.close()))
            task.add_done_callback(self._closing.discard)


@contextmanager
def _closing_as_error(connection: _Connection) -> Iterator[None]:
    """gRPC reports the closing of a channel as if the reader's task had been cancelled."""
    try:
        yield
    except (asyncio.CancelledError, grpc.aio.UsageError):
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise EtcdError(f"the connection to etcd at {connection.endpoint} was given up") from None


def _range(span: Span) -> dict[str, bytes]:
    return {"key": span.start.encode(), "range_end": span.end.encode()}


def _comparison(key: str, value: bytes | None) -> Any:
    if value is None:
        return rpc.Compare(key=key.encode(), target=rpc.Compare.VERSION, version=0)
    return rpc.Compare(key=key.encode(), target=rpc.Compare.VALUE, value=value)


def _operation(change: Put | Span) -> Any:
    if isinstance(change, Span):
        return rpc.RequestOp(request_delete_range=rpc.DeleteRangeRequest(**_range(change)))
    put = rpc.PutRequest(key=change.key.encode(), value=change.value, lease=change.lease)
    return rpc.RequestOp(request_put=put)
