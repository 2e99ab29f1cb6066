"""The clusters that an import talks to. Each has a client of its own, so no token can reach another."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, get_args

from muster.client.errors import ClientError, DeniedError, RefusedError
from muster.client.http import ConsulClient, HttpClient, Json, Parameter
from muster.client.nomad import NomadClient
from muster.client.settings import Settings
from muster.importer.item import ImportStoppedError

Flag = Literal["nomad", "consul", "muster", "muster-consul"]
FLAGS: tuple[Flag, ...] = get_args(Flag)

_TITLES = {"nomad": "Nomad", "consul": "Consul", "muster": "Muster", "muster-consul": "Muster's Consul port"}


class WriteRefusedError(Exception):
    """Muster will not take this one write. Others may still succeed."""


class ChangedMeanwhileError(WriteRefusedError):
    def __init__(self) -> None:
        super().__init__("it was changed in Muster during the import, or is locked there")


class Reader:
    """It has no way to send anything but GET. Every failure stops the import."""

    def __init__(self, flag: Flag, settings: Settings) -> None:
        self.flag = flag
        self.title = _TITLES[flag]
        self._is_consul = flag.endswith("consul")
        kind = ConsulClient if self._is_consul else NomadClient
        self._client: HttpClient = kind(settings._replace(keep_alive=True))
        self._stranger: HttpClient = kind(settings._replace(token=""))

    @property
    def address(self) -> str:
        with self._stopping():
            return self._client.endpoint.name

    def identify(self) -> None:
        """Without the token, which must not be shown to a program that it is not for."""
        route = ("catalog", "datacenters") if self._is_consul else ("regions",)
        with self._stopping():
            try:
                content, headers = self._stranger.fetch("GET", route, {})
            except RefusedError as error:
                if error.status != 404:
                    raise
                content, headers = bytearray(), {}
        if not content.startswith(b"["):
            raise ImportStoppedError(f"-{self.flag}: what answers at {self.address} is not {self.title}")
        if (is_muster := headers.get("server") == "muster") != self.flag.startswith("muster"):
            found = "Muster" if is_muster else "not Muster"
            raise ImportStoppedError(
                f"-{self.flag}: what answers at {self.address} is {found}. An import goes from -nomad and "
                "-consul to -muster: are they swapped, or the same cluster?"
            )

    def servers(self) -> Json:
        """Without the token too, since they tell which cluster this is."""
        with self._stopping():
            return self._decode(self._stranger.fetch("GET", ("status", "peers"), {})[0])

    def listed(self, *route: str, **query: Parameter) -> list[Json]:
        """For a list that every version has. If that is not there, it is not therefore empty."""
        if not isinstance(found := self.get(*route, **query), list):
            raise ImportStoppedError(
                f"{self.title} at {self.address} gives no list for /v1/{'/'.join(route)}"
            )
        return found

    def get(self, *route: str, **query: Parameter) -> Json:
        """None if it is not there, or belongs to ACLs and they are off."""
        with self._stopping():
            try:
                content, _ = self._client.fetch("GET", route, query)
            except RefusedError as error:
                if "ACL support disabled" in str(error):
                    return None
                if error.status != 404:
                    raise
                content = bytearray(b"null")
        if self._client.was_filtered:
            raise self.weak_token(f"a part of /v1/{route[0]} is hidden from it")
        return self._decode(content)

    def weak_token(self, cause: str) -> ImportStoppedError:
        flag = f"-{self.flag.partition('-')[0]}-token"
        if not self._client.settings.token.strip():
            return ImportStoppedError(f"{self.title} has ACLs, and needs {flag}: {cause}")
        return ImportStoppedError(f"the token for {self.title} ({flag}) is not enough: {cause}")

    def close(self) -> None:
        self._client.close_idle()

    def _decode(self, content: bytearray) -> Json:
        try:
            return json.loads(content or b"null")
        except (ValueError, RecursionError):
            raise ImportStoppedError(f"{self.title} at {self.address} does not answer in JSON") from None

    @contextmanager
    def _stopping(self) -> Iterator[None]:
        try:
            yield
        except DeniedError as error:
            raise self.weak_token(str(error)) from None
        except ClientError as error:
            raise ImportStoppedError(f"{self.title} (-{self.flag}): {error}") from None


class Writer(Reader):
    """Only Muster gets one."""

    def put(self, route: Sequence[str], body: Json, query: Mapping[str, Parameter] | None = None) -> Json:
        with self._stopping():
            try:
                return self._decode(self._client.fetch("PUT", route, query or {}, body)[0])
            except RefusedError as error:
                # The body of a conflict holds the variable's items.
                if error.status == 409 or "Enforcing job modify index" in str(error):
                    raise ChangedMeanwhileError from None
                if error.status in (400, 413):
                    raise WriteRefusedError(str(error)) from None
                raise
