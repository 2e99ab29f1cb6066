"""The docker driver by itself, with a real engine and real registries."""

import asyncio
import base64
import json
import os
import socket
import uuid
from contextlib import asynccontextmanager, closing

import pytest
from msgspec.structs import replace

from muster.drivers.docker import pull
from muster.drivers.docker.engine import Engine as Requests
from muster.drivers.docker.opening import open_docker
from muster.drivers.docker.settings import DockerSettings, TlsFiles
from muster.drivers.driver import DriverError
from muster.drivers.health import HealthBoard
from muster.model.process import Launch, Limits, Mount
from muster.model.task import LogConfig
from tests.harness.certificates import Authority
from tests.harness.docker import IMAGE, PASSWORD, USERNAME, Engine
from tests.harness.network import free_port, private_network
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy

HOUR = 3600 * 10**9


@pytest.fixture(scope="module")
def engine():
    with private_network(), closing(Engine()) as engine:
        yield engine


@pytest.fixture(scope="module")
def registry(engine):
    return engine.start_registry(has_auth=True)


class Bench:
    def __init__(self, folder, driver, anchors, board):
        self.folder, self.driver, self.anchors, self.board = folder, driver, anchors, board
        self.events, self.exits = [], asyncio.Queue()

    def launch(self, **config):
        allocation = uuid.uuid4().hex
        for part in ("alloc/logs", "app/local", "app/secrets"):
            (self.folder / allocation / part).mkdir(parents=True)
        return Launch(
            process_id=f"{allocation}/app/0",
            config={"image": IMAGE, **config},
            environment={},
            task_folder=str(self.folder / allocation / "app"),
            log_prefix=str(self.folder / allocation / "alloc/logs/app"),
            log_config=LogConfig(),
        )

    async def prepare(self, **config):
        await self.driver.prepare(self.launch(**config), self.events.append)

    async def finish(self, launch):
        """What it prints."""
        await self.driver.prepare(launch, self.events.append)
        await self.driver.start(launch)
        await self.driver.forget((await self.exits.get()).id)
        return (self.folder / f"{launch.log_prefix}.stdout.0").read_text()


@asynccontextmanager
async def opened(engine, folder, **settings):
    board = HealthBoard()
    settings = DockerSettings(**{"endpoint": engine.endpoint, "infra_image": IMAGE, **settings})
    bench = Bench(folder, *open_docker(folder / "data", settings, board, is_allowed=True), board)
    await bench.driver.open(bench.exits.put_nowait)
    try:
        yield bench
    finally:
        await bench.driver.close()


@pytest.fixture
def drive(engine, tmp_path):
    def drive(scenario, **settings):
        async def run():
            async with asyncio.timeout(200), opened(engine, tmp_path, **settings) as bench:
                await scenario(bench)

        asyncio.run(run())

    return drive


def images(engine):
    return engine.cli("images", "--format", "{{.Repository}}:{{.Tag}}").split()


def test_tasks_share_one_pull_but_nobody_rides_on_anothers_password(drive, engine, registry):
    image, auth = registry.publish("shared:1"), {"username": USERNAME, "password": PASSWORD}

    def pulls():
        return registry.log.read_text().count('"HEAD /v2/shared/manifests/1 HTTP/1.1" 200')

    async def scenario(bench):
        before = pulls()
        wrong = bench.prepare(image=image, auth={**auth, "password": "hunter3"}, force_pull=True)
        right = (bench.prepare(image=image, auth=[auth]) for _ in range(5))
        failure, *results = await asyncio.gather(wrong, *right, return_exceptions=True)
        assert results == [None] * 5
        assert f"cannot pull {image}: " in str(failure)
        assert "unauthorized" in str(failure).lower()
        assert "hunter" not in str(failure) + str(bench.events)
        assert await bench.finish(bench.launch(image=image, args=["cat", "/name"])) == "shared:1"
        assert eventually(lambda: pulls() - before) == 1
        await bench.prepare(image=image, auth=auth, force_pull=True)
        eventually(lambda: pulls() - before == 2)
        with pytest.raises(DriverError, match=r"cannot pull .*/shared:2: .*manifest unknown"):
            await bench.prepare(image=image[:-1] + "2", auth=auth)

    drive(scenario)


@pytest.mark.parametrize("source", ["file", "the file's helper", "helper"])
def test_the_node_has_credentials_of_its_own(drive, engine, registry, tmp_path, monkeypatch, source):
    image = registry.publish(f"own-{len(source)}:latest")
    answer = json.dumps({"Username": USERNAME, "Secret": PASSWORD})
    (helper := tmp_path / "docker-credential-safe").write_text(
        f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {registry.address}' ] && echo '{answer}'\n"
    )
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    login = {"auth": base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()}
    content = {"auths": {f"http://{registry.address}/v2/": login}}
    (file := tmp_path / "config.json").write_text(
        json.dumps(content if source == "file" else {"credHelpers": {registry.address: "safe"}})
    )
    settings = {"auth_helper": "safe"} if source == "helper" else {"auth_file": str(file)}
    drive(lambda bench: bench.prepare(image=image.removesuffix(":latest")), **settings)
    assert image in images(engine)


def test_a_public_image_needs_no_helper_if_auth_may_fail_and_goes_once_it_is_unused(
    drive, engine, monkeypatch
):
    monkeypatch.setattr(pull, "_FIRST_PROGRESS", 0)
    image = engine.start_registry().publish("public:1")

    async def scenario(bench):
        with pytest.raises(DriverError, match="cannot run docker-credential-absent"):
            await bench.prepare(image=image)
        assert await bench.finish(bench.launch(image=image, auth_soft_fail=True, command="echo")) == "\n"
        assert bench.events[0] == "Downloading image"
        assert bench.events[-1].startswith("Docker image pull progress: ")
        await bench.finish(bench.launch(command="true"))

    drive(scenario, auth_helper="absent")
    assert image in images(engine)
    drive(
        lambda _: asyncio.to_thread(eventually, lambda: image not in images(engine), interval=0.2),
        image_delay=0,
    )
    assert IMAGE in images(engine)  # It was there before.


def test_a_pull_from_a_silent_registry_runs_out_of_time(drive, engine):
    async def scenario(bench):
        with socket.create_server(("127.0.0.1", port := free_port())):
            with pytest.raises(DriverError, match="longer than its timeout of 100ms") as raised:
                await bench.prepare(image=f"127.0.0.1:{port}/silent:1", image_pull_timeout="100ms")
            assert raised.value.is_recoverable

    drive(scenario)


def test_an_image_is_loaded_from_the_tasks_folder(drive, engine):
    engine.make_image(image := "127.0.0.1:1/packed:1", {"name": "packed"})

    async def scenario(bench):
        launch = bench.launch(image=image, load="image.tar", args=["cat", "/name"])
        engine.cli("save", "-o", f"{launch.task_folder}/local/image.tar", image)
        engine.cli("rmi", image)
        assert await bench.finish(launch) == "packed"

    drive(scenario)


def test_limits_and_mounts_reach_the_engine_and_a_container_may_be_kept(drive, engine, tmp_path):
    (volume := tmp_path / "volume").mkdir()
    (volume / "word").write_text("kept\n")

    async def scenario(bench):
        launch = replace(
            bench.launch(
                args=["sh", "-c", "cat /data/word /host/word; touch /data/x || echo read-only"],
                mount=[{"type": "bind", "source": str(volume), "target": "/host"}],
                cpu_hard_limit=True,
            ),
            mounts=(Mount(source=str(volume), destination="data", is_read_only=True),),
            limits=Limits(cpu=500, node_cpu=2000 * os.cpu_count(), memory_mb=20, memory_max_mb=50),
        )
        assert await bench.finish(launch) == "kept\nkept\nread-only\n"

    drive(scenario, allow_volumes=True, removes_containers=False, pids_limit=40)
    drive(lambda bench: bench.finish(bench.launch(command="true")))  # Which sweeps first.
    (kept,) = engine.containers("--all")
    limits = {"Memory": 50 << 20, "MemoryReservation": 20 << 20, "CpuShares": 500, "PidsLimit": 40}
    assert engine.inspect(kept)["HostConfig"].items() >= {**limits, "CpuPeriod": 100_000}.items()
    assert engine.inspect(kept)["HostConfig"]["CpuQuota"] > 0
    engine.cli("rm", kept)


def test_an_anchor_is_found_again_and_made_anew_if_it_died(drive, engine):
    async def scenario(bench):
        first = await bench.anchors.ensure("alloc-1", "box", {}, print)
        assert await bench.anchors.ensure("alloc-1", "box", {}, print) == first
        assert (
            engine.cli("exec", "nomad_init_alloc-1", "sh", "-c", "hostname; ls /sys/class/net") == "box\nlo"
        )
        engine.cli("kill", first.container_id)
        second = await bench.anchors.ensure("alloc-1", "box", {}, print)
        assert second.pid in engine.pids()
        assert second.container_id != first.container_id
        assert await bench.anchors.allocation_ids() == ["alloc-1"]
        await bench.anchors.remove("alloc-1")
        assert await bench.anchors.allocation_ids() == engine.containers("--all") == []

    drive(scenario)


def test_a_start_that_is_cut_short_after_any_request_runs_once(engine, tmp_path, monkeypatch):
    async def round_with(requests):
        async with opened(engine, tmp_path) as bench:
            launch, cut, call = bench.launch(args=["echo", "once"]), asyncio.Event(), Requests.call

            async def dying(self, method, path, *rest, **options):
                answer = await call(self, method, path, *rest, **options)
                if path.endswith(requests):
                    cut.set()
                    await asyncio.Event().wait()
                return answer

            with monkeypatch.context() as patch:
                patch.setattr(Requests, "call", dying)
                start = asyncio.create_task(bench.driver.start(launch))
                await cut.wait()
            start.cancel()
        async with opened(engine, tmp_path) as bench:
            process = await bench.driver.start(launch)
            assert (process.exit or (await bench.exits.get()).exit).code == 0
            await bench.driver.forget(process.id)
        assert (tmp_path / f"{launch.log_prefix}.stdout.0").read_text() == "once\n"

    for requests in ("/create", "/start"):
        asyncio.run(round_with(requests))
    assert engine.containers("--all") == []


def test_without_root_a_check_that_runs_out_of_time_is_killed_from_inside(drive, engine, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)

    async def scenario(bench):
        process = await bench.driver.start(launch := bench.launch(args=["sleep", "3600"]))
        assert (await bench.driver.execute(launch, ["sleep", "3600"], 10**8)).code is None
        await asyncio.to_thread(eventually, lambda: engine.pids() == {process.pid})
        await bench.driver.stop(process.id, "SIGKILL", 0)
        await bench.driver.forget((await bench.exits.get()).id)

    drive(scenario)


@pytest.mark.slow
def test_an_engine_is_reached_over_tls(drive, engine, tmp_path):
    authority, address = Authority(tmp_path), f"tcp://127.0.0.1:{free_port()}"
    server = map(str, (authority.file, *authority.issue("engine", {"127.0.0.1"}, ("localhost",))))
    engine.settings |= dict(zip(("tlscacert", "tlscert", "tlskey"), server, strict=True))
    engine.settings |= {"tlsverify": True, "hosts": [engine.endpoint, address]}
    engine.stop()
    engine.start()
    cert, key = map(str, authority.issue("node", (), ("node",)))

    async def scenario(bench):
        await bench.driver.start(launch := bench.launch())
        assert (await bench.driver.execute(launch, ["echo", "hello"], HOUR)).output == "hello\n"
        await bench.driver.stop(launch.process_id, "SIGKILL", 0)
        await bench.driver.forget((await bench.exits.get()).id)

    async def distrust(bench):
        await asyncio.to_thread(eventually, lambda: "certificate" in bench.board.by_name["docker"].trouble)

    drive(scenario, endpoint=address, tls=TlsFiles(ca=str(authority.file), cert=cert, key=key))
    drive(distrust, endpoint=address, tls=TlsFiles(cert=cert, key=key))
