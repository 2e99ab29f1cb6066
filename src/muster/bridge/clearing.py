"""Removes what a cluster has published, once and without the cluster."""

from collections.abc import Collection
from dataclasses import dataclass, field

from muster.bridge.catalog_calls import make, read_holding, read_own_names
from muster.bridge.comparison import compare
from muster.bridge.consul import Consul, ConsulError


@dataclass
class Cleared:
    entries: int = 0
    nodes: int = 0
    refusals: list[str] = field(default_factory=list)


async def clear(consul: Consul, cluster_ids: Collection[str]) -> Cleared:
    """Raises ConsulError if Consul cannot be read."""
    done = Cleared()
    for name in await read_own_names(consul, cluster_ids):
        for verb in ("withdraw", "remove node"):
            for step in compare(None, await read_holding(consul, name), cluster_ids).steps:
                try:
                    if step.verb == verb:
                        await make(consul, step)
                        done.entries += verb == "withdraw"
                        done.nodes += verb == "remove node"
                except ConsulError as error:
                    done.refusals.append(f"{step.key or name}: {error}")
    return done
