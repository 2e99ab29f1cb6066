"""Where the engine listens."""

import ssl
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from muster.drivers.docker.settings import DockerSettings, TlsFiles

_USUAL = "unix:///var/run/docker.sock"


class Endpoint(NamedTuple):
    path: str = ""  # Of a Unix socket.
    host: str = ""
    port: int = 0
    tls: ssl.SSLContext | None = None


def locate(settings: DockerSettings, environment: Mapping[str, str]) -> tuple[str, TlsFiles | None]:
    if settings.endpoint:
        return settings.endpoint, settings.tls
    tls = settings.tls
    if not tls and (environment.get("DOCKER_TLS_VERIFY") or environment.get("DOCKER_CERT_PATH")):
        folder = environment.get("DOCKER_CERT_PATH") or f"{environment.get('HOME', '')}/.docker"
        tls = TlsFiles(ca=f"{folder}/ca.pem", cert=f"{folder}/cert.pem", key=f"{folder}/key.pem")
    return environment.get("DOCKER_HOST") or _USUAL, tls


def read_endpoint(address: str, files: TlsFiles | None = None) -> Endpoint:
    """Raises ValueError, or OSError for the files."""
    if address.startswith("unix:///"):
        return Endpoint(path=address.removeprefix("unix://"))
    parts = urlsplit(address)
    if parts.scheme not in ("tcp", "http", "https") or not parts.hostname:
        raise ValueError('an endpoint is "unix:///path" or "tcp://host:port"')
    context = None
    if files or parts.scheme == "https":
        context = ssl.create_default_context(cafile=(files and files.ca) or None)
        if files and files.cert:
            context.load_cert_chain(files.cert, files.key or None, password="")
    return Endpoint(host=parts.hostname, port=parts.port or (2376 if context else 2375), tls=context)
