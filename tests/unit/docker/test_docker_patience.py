"""An engine that answers its pings, and never one kind of request. A real one cannot be made to on demand."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial
from types import SimpleNamespace

import pytest
from aiohttp import web

from muster.drivers.docker import container, fleet, link
from muster.drivers.docker.images import Images
from muster.drivers.docker.marks import Marks
from muster.drivers.docker.records import Record, Records
from muster.drivers.docker.settings import DockerSettings
from muster.drivers.driver import DriverError
from muster.drivers.health import HealthBoard
from muster.model.task import LogConfig
from muster.text.duration import MILLISECOND

SOON = 20 * MILLISECOND


async def hang(_):
    await asyncio.Event().wait()


async def break_off(request):
    request.transport.close()
    return web.Response()


def answer(body, status=200):
    async def handle(_):
        return web.json_response(body, status=status)

    return handle


@pytest.fixture
def engine(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(link, "_RETRY_PAUSE", MILLISECOND)
    monkeypatch.setattr(link, "_SETBACK_PAUSE", MILLISECOND)
    monkeypatch.setattr(container, "_RETRY_PAUSE", MILLISECOND)
    monkeypatch.setattr(container, "_SIGNAL_TIMEOUT", SOON)
    folder = tmp_path_factory.mktemp("engine")
    settings = DockerSettings(endpoint=f"unix://{folder}/socket")

    @asynccontextmanager
    async def serving(handlers):
        """By how a path ends."""
        handlers["/version"] = answer({"ApiVersion": "1.44"})

        async def handle(request):
            found = (each for end, each in handlers.items() if request.path.endswith(end))
            return await next(found, answer({}))(request)

        runner = web.ServerRunner(web.Server(handle, handler_cancellation=True), shutdown_timeout=0.01)
        await runner.setup()
        await web.UnixSite(runner, f"{folder}/socket").start()
        linked = link.Link(settings, HealthBoard(), is_allowed=True)
        linked.open()
        try:
            async with asyncio.timeout(60):
                await linked.until_up()
                yield SimpleNamespace(link=linked, folder=folder, settings=settings)
        finally:
            await linked.close()
            await runner.cleanup()

    return serving


@pytest.mark.parametrize(("handler", "cause"), [(hang, "no answer in 20ms"), (break_off, "broke")])
def test_a_request_that_always_fails_ends_in_words(engine, handler, cause):
    async def scenario():
        async with engine({"/slow": handler}) as site:
            timeout = SOON if handler is hang else None
            await site.link.patiently(
                partial(site.link.engine.call, "GET", "/slow", timeout_ns=timeout), events.append
            )

    events = []
    with pytest.raises(DriverError, match=f"failed 3 times.*{cause}") as failure:
        asyncio.run(scenario())
    assert failure.value.is_recoverable
    assert [cause in each for each in events] == [True]


def test_an_outage_counts_for_nothing(engine, monkeypatch):
    monkeypatch.setattr(link, "_PING_INTERVAL", 4 * MILLISECOND)
    handlers, tries = {}, []

    async def take_all_down(request):
        tries.append(request)
        handlers["/_ping"] = answer({}, 500) if len(tries) < 6 else answer({})
        return await (break_off if len(tries) < 6 else answer("done"))(request)

    async def scenario():
        handlers["/work"] = take_all_down
        async with engine(handlers) as site:
            return await site.link.patiently(partial(site.link.engine.call, "POST", "/work"))

    assert asyncio.run(scenario()) == "done"


def watched(site):
    record = Record(process_id="a/web/0", container_id="c", pid=7)
    return container.Container(record, Records(site.folder), site.link, lambda _: None)


def test_a_signal_that_is_never_taken_is_refused(engine):
    async def scenario():
        async with engine({"/kill": hang, "/c/json": hang}) as site:
            await watched(site).signal("SIGHUP")

    with pytest.raises(DriverError, match="no answer in 20ms"):
        asyncio.run(scenario())


def test_a_container_is_watched_however_often_that_fails(engine):
    handlers = [*[break_off] * 20, answer({"State": {"Running": False, "ExitCode": 3, "OOMKilled": False}})]

    async def scenario():
        async with engine({"/c/json": lambda request: handlers.pop(0)(request)}) as site:
            await (one := watched(site)).watch
            return one.record.exit.code

    assert asyncio.run(scenario()) == 3


def test_an_archive_that_is_never_loaded_is_given_up(engine):
    async def scenario():
        async with engine({"/load": hang}) as site:
            (archive := site.folder / "image.tar").touch()
            await Images(site.folder, site.settings, site.link).load("web", str(archive), SOON, print)

    with pytest.raises(DriverError, match=r"cannot load image\.tar: it took longer than its timeout of 20ms"):
        asyncio.run(scenario())


def test_a_start_that_is_given_up_leaves_no_container(engine, monkeypatch):
    """The engine may yet carry it out, and the task would then run unlisted."""
    monkeypatch.setattr(fleet, "config_of", lambda _: {})
    monkeypatch.setattr(fleet, "inner_ports", lambda *_: {})
    monkeypatch.setattr(fleet, "creation_request", lambda *_: {"Labels": {}})
    launch = SimpleNamespace(process_id="a/web/0", log_config=LogConfig(), log_prefix="", labels={})

    async def scenario():
        removed = asyncio.Event()

        async def remove(request):
            removed.set()
            return await answer({})(request)

        async with engine(handlers := {"/start": break_off, "/containers/c": remove}) as site:
            marks = Marks(site.folder, site.link.engine, ())
            made = {"Id": "c", "Name": "/web-a", "State": {"Status": "created"}}
            handlers["/web-a/json"] = answer(made | {"Config": {"Labels": marks.labels("a/web/0", {})}})
            with pytest.raises(DriverError, match=r"cannot start the container: .*failed 3 times"):
                await fleet.Fleet(site.folder, site.settings, site.link, marks).start(
                    launch, partial(asyncio.sleep, 0)
                )
            await removed.wait()

    asyncio.run(scenario())
