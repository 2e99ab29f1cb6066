"""The work of `operator bridge clear`, which needs libraries that are slow to load."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from types import MappingProxyType
from urllib.parse import unquote

from muster.bridge.catalog_calls import read_own_names, read_stands, require_real_consul
from muster.bridge.clearing import clear
from muster.bridge.consul import FILTERED_HEADER, Answer, ConsulError
from muster.cli.errors import CommandError
from muster.cli.output import records, say
from muster.client.errors import RefusedError
from muster.client.http import ConsulClient
from muster.model.bridge_marks import publisher_of
from muster.text.counting import counted

_RETURN_SECONDS = 1  # A bridge that still runs has usually written again by then.


class _Direct:
    """The CLI's client, with all of its flags and variables, where the bridge's is expected."""

    def __init__(self, client: ConsulClient, datacenter: str) -> None:
        self._client, self._where = client, {"dc": datacenter} if datacenter else {}

    async def read(
        self, path: str, query: Mapping[str, str] = MappingProxyType({}), *, after: int = 0, wait: int = 0
    ) -> Answer:
        body, headers = self._client.fetch("GET", _route(path), {**query, **self._where})
        return Answer(bytes(body), is_filtered=headers.get(FILTERED_HEADER) == "true")

    async def write(self, path: str, body: object) -> Answer:
        try:
            return Answer(bytes(self._client.fetch("PUT", _route(path), self._where, body)[0]))
        except RefusedError as error:
            raise ConsulError(str(error), error.status) from None


def run(client: ConsulClient, cluster: str, datacenter: str) -> None:
    try:
        asyncio.run(_run(_Direct(client, datacenter), cluster))
    except ConsulError as error:
        raise CommandError(str(error)) from None


async def _run(consul: _Direct, given: str) -> None:
    await require_real_consul(consul)
    found = Counter(filter(None, (publisher_of(each.meta) for each in await read_stands(consul))))
    if not given:
        rows = ({"Cluster": each, "Nodes": count} for each, count in sorted(found.items()))
        say(records(rows, "No Muster cluster has a node in this Consul"))
        return
    cluster_ids = [each for each in found if each.startswith(given)] or [given]
    if len(cluster_ids) > 1:
        raise CommandError(f'"{given}" fits several clusters: {", ".join(cluster_ids)}')
    if found and not await read_own_names(consul, cluster_ids):
        say(f'Nothing here is of "{given}". These clusters have nodes: {", ".join(sorted(found))}')
        return
    done = await clear(consul, cluster_ids)
    say(f"Removed {counted(done.entries, 'entry', 'entries')} and {counted(done.nodes, 'node')}")
    if done.entries or done.nodes:
        await asyncio.sleep(_RETURN_SECONDS)
    if done.refusals:
        raise CommandError(f"Consul refused {counted(len(done.refusals), 'removal')}: {done.refusals[0]}")
    if left := await read_own_names(consul, cluster_ids):
        raise CommandError(
            f"still there: {', '.join(left)}. Either the cluster's bridge still publishes, "
            "or the node has a service or a check that is somebody else's or that the token may not read"
        )


def _route(path: str) -> list[str]:
    return [unquote(part) for part in path.removeprefix("/v1/").split("/")]
