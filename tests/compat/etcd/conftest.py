"""Runs the tests that are coroutines: on the agent's own kind of loop, or on virtual time with the fake."""

import asyncio
import inspect
import random
import time
import uuid
from contextlib import AsyncExitStack

import pytest
import uvloop

from muster.store.etcd.opening import open_etcd
from tests.compat.etcd.tools import VirtualLoop, loop_steady
from tests.harness.etcd import real_etcd
from tests.sim.etcd import FakeEtcd


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    given = pyfuncitem.funcargs
    is_virtual = "fake" in given or given.get("kind") == "fake"

    async def run():
        async with given.get("cleanup") or AsyncExitStack():
            await pyfuncitem.obj(
                **{name: given[name] for name in inspect.signature(pyfuncitem.obj).parameters}
            )

    with asyncio.Runner(loop_factory=VirtualLoop if is_virtual else uvloop.new_event_loop) as runner:
        runner.run(run())
    return True


@pytest.fixture
def cleanup():
    """It is unwound on the test's loop."""
    return AsyncExitStack()


@pytest.fixture
def connect(cleanup):
    def connect(settings):
        client = open_etcd(settings, time.monotonic_ns)
        cleanup.push_async_callback(client.close)
        return client

    return connect


@pytest.fixture(scope="module")
def shared_etcd(tmp_path_factory):
    """For the tests that do it no harm, each under its own `prefix`."""
    with real_etcd(tmp_path_factory.mktemp("shared")) as etcd:
        yield etcd


@pytest.fixture
def prefix():
    return f"/{uuid.uuid4().hex}"


@pytest.fixture
def fake():
    return FakeEtcd(loop_steady, random.Random(1))
