"""Finds the route for a method and a path."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Literal, NamedTuple
from urllib.parse import unquote

from muster.api.call import Call
from muster.api.messages import HttpError, Response
from muster.api.needs import UNDECLARED, Need
from muster.wire.decode import printable

Place = Literal["server", "leader", "any server", "agent", "allocation", "name"]
"""Who answers: the leader, or any server if the answer may be stale; only the leader; the first server that
is asked; the agent that was asked; that agent if the allocation is its own; or that agent if the answer about
the service that the path names may be stale."""


class Route(NamedTuple):
    method: Literal["GET", "PUT", "DELETE"]  # PUT stands for POST too.
    path: str  # Its one "{}" matches any text, slashes included.
    handler: Callable[[Call], Awaitable[Response]]
    place: Place = "server"
    refused: tuple[str, ...] = ()  # Parameters that Nomad honours here and Muster cannot.
    acts: bool = False  # Though it is a GET, so another site's page must not be able to send it.
    needs: Need = UNDECLARED
    only_reads: bool = False  # Though it is a PUT.


class Router:
    def __init__(self, routes: Iterable[Route]) -> None:
        by_path: dict[str, dict[str, Route]] = {}
        for route in routes:
            by_path.setdefault(route.path, {})[route.method] = route
        self._exact = {path: methods for path, methods in by_path.items() if "{}" not in path}
        self._patterns: dict[str, list[tuple[str, str, dict[str, Route]]]] = {}
        # The longest fixed start wins, or a pool named "drain" would be the drain of a node named "pool".
        patterns = by_path.keys() - self._exact.keys()
        for path in sorted(patterns, key=lambda path: (path.index("{}"), len(path)), reverse=True):
            prefix, _, suffix = path.partition("{}")
            self._patterns.setdefault(_resource(path), []).append((prefix, suffix, by_path[path]))

    def find(self, method: str, path: str) -> tuple[Route, str]:
        """The path is matched while still escaped, so a job named "a%2Fsummary" is not a's summary."""
        methods, subject = self._match(path)
        route = methods.get("PUT" if method == "POST" else method)
        if route is None:
            raise HttpError(405, "Invalid method", {"Allow": ", ".join(methods).replace("PUT", "PUT, POST")})
        try:
            return route, unquote(subject, errors="strict")
        except UnicodeError:
            raise HttpError(400, "the path is not valid UTF-8") from None

    def _match(self, path: str) -> tuple[dict[str, Route], str]:
        if methods := self._exact.get(path):
            return methods, ""
        for prefix, suffix, methods in self._patterns.get(_resource(path), ()):
            if path.startswith(prefix) and path.endswith(suffix, len(prefix)):
                return methods, path[len(prefix) : len(path) - len(suffix)]
        raise HttpError(404, f'Muster has no route "{printable(path)}"')


def _resource(path: str) -> str:
    return path.removeprefix("/v1/").partition("/")[0]
