"""Finds what a registry is to be shown. No message here may quote any of it."""

import asyncio
import base64
import json
from pathlib import Path
from typing import Any

from muster.drivers.docker.settings import DockerSettings
from muster.drivers.driver import DriverError

_HUB = "docker.io"
_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io")
_HUB_LOGIN = "https://index.docker.io/v1/"  # What `docker login` calls it.
_HELPER_SECONDS = 60

Credentials = dict[str, str]
"""As in the header X-Registry-Auth."""


def registry_of(image: str) -> str:
    """As the engine reads it, or one registry would be shown another's password."""
    first, slash, _ = image.partition("/")
    is_host = "." in first or ":" in first or first == "localhost" or first != first.lower()
    return _host(first) if slash and is_host else _HUB


async def find_credentials(image: str, own: dict[str, str], settings: DockerSettings) -> Credentials:
    """The task's own, or those of the node's file, or those of its helper, or none."""
    if own.get("username") or own.get("password"):
        return {key.replace("_", ""): value for key, value in own.items()}
    registry = registry_of(image)
    if settings.auth_file:
        helper, found = await asyncio.to_thread(_read_file, settings.auth_file, registry)
        if found := (helper and await _ask_helper(helper, registry)) or found:
            return found
    return await _ask_helper(settings.auth_helper, registry) if settings.auth_helper else {}


def _host(address: str) -> str:
    host = address.rpartition("://")[2].partition("/")[0]
    return _HUB if host in _HUB_ALIASES else host


def _read_file(path: str, registry: str) -> tuple[str, Credentials]:
    """The helper that it names for the registry, and what it holds itself."""

    def entry(section: str) -> Any:
        return next((each for key, each in file.get(section, {}).items() if _host(key) == registry), None)

    try:
        file = json.loads(Path(path).read_bytes())
        login = entry("auths") or {}
        found = {key: str(login[key]) for key in ("username", "password", "identitytoken") if login.get(key)}
        if login.get("auth"):
            found["username"], found["password"] = base64.b64decode(login["auth"]).decode().split(":", 1)
        return str(entry("credHelpers") or file.get("credsStore") or ""), found
    except OSError as error:
        raise DriverError(f"cannot read the auth config {path}: {error.strerror}") from None
    except (ValueError, AttributeError, TypeError):
        raise DriverError(f"the auth config {path} is not in the form of Docker's config.json") from None


async def _ask_helper(helper: str, registry: str) -> Credentials:
    program, pipe = f"docker-credential-{helper}", asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(program, "get", stdin=pipe, stdout=pipe, stderr=pipe)
    except OSError as error:
        raise DriverError(f"cannot run {program}: {error.strerror}") from None
    try:
        async with asyncio.timeout(_HELPER_SECONDS):
            output, _ = await process.communicate((_HUB_LOGIN if registry == _HUB else registry).encode())
    except TimeoutError:
        raise DriverError(f"{program} gave no answer in {_HELPER_SECONDS}s", is_recoverable=True) from None
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        if b"credentials not found" in output:
            return {}
        raise DriverError(f"{program} failed with exit code {process.returncode}", is_recoverable=True)
    try:
        answer = json.loads(output)
        name, secret = str(answer["Username"]), str(answer["Secret"])
    except (ValueError, KeyError, TypeError):
        raise DriverError(f"the answer of {program} has no Username and Secret") from None
    return {"identitytoken": secret} if name == "<token>" else {"username": name, "password": secret}
