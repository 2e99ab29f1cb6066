"""Puts one artifact into an allocation's folder, by means of a process of its own: see keeper.py."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from muster.drivers.driver import DriverError
from muster.host.own_code import Helper, helper_code, helper_command
from muster.model.artifact import Artifact
from muster.model.artifact_source import check_headers, parse_source, shown
from muster.node.artifacts.order import Order, Outcome
from muster.node.artifacts.settings import ArtifactSettings

_KEEPER: Helper = "muster.node.artifacts.keeper"
_PROXIES = ("http_proxy", "https_proxy", "no_proxy")
_INHERITED = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", *_PROXIES, *map(str.upper, _PROXIES))
_FOR_PYTHON = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")


class Fetcher:
    def __init__(self, settings: ArtifactSettings) -> None:
        self._settings = settings

    async def fetch(self, artifact: Artifact, allocation_folder: Path, destination: str, user: str) -> None:
        """Variables are filled in. `destination` is from the allocation's folder, unless it is absolute.

        `user` is the task's. It may be cancelled or repeated. Raises DriverError.
        """
        try:
            check_headers(artifact.getter_headers)
            source = parse_source(artifact)
        except ValueError as error:
            raise DriverError(f"an artifact cannot be fetched: {error}") from None
        order = Order(artifact, str(allocation_folder), destination, user, self._settings)
        try:
            outcome = await self._carry_out(order)
        except OSError as error:
            outcome = Outcome(f"cannot start a process for it: {error}", is_recoverable=True)
        if outcome.failure:
            raise DriverError(
                f'failed to download artifact "{shown(source.url)}": {outcome.failure}',
                is_recoverable=outcome.is_recoverable,
            )

    async def _carry_out(self, order: Order) -> Outcome:
        names = (*_INHERITED, *_FOR_PYTHON, *self._settings.set_environment_variables)
        keeper = await asyncio.create_subprocess_exec(
            *helper_command(_KEEPER, "-P", "-X", "utf8"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env={name: os.environ[name] for name in names if name in os.environ},
            start_new_session=True,
        )
        assert keeper.stdin and keeper.stdout
        try:
            keeper.stdin.write(helper_code(_KEEPER) + msgspec.json.encode(order) + b"\n")
            answer = await keeper.stdout.read()
        finally:
            keeper.stdin.close()  # This is what stops it.
            await keeper.wait()
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(answer, type=Outcome)
        return Outcome(f"its process ended with status {keeper.returncode}", is_recoverable=True)
