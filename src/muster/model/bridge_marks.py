"""How Muster marks the nodes and the entries that it publishes in a real Consul."""

from collections.abc import Mapping

from muster.model.cluster import Cluster

SOURCE_KEY, SOURCE = "external-source", "muster"
CLUSTER_KEY = "muster-cluster"
ID_PREFIX = "_muster-"  # Nomad removes the ids that start with "_nomad-" and that it does not know.
BRIDGE_AGENT = "Muster-Bridge/"  # How a bridge's User-Agent begins.


def marks_of(cluster_id: str) -> dict[str, str]:
    return {SOURCE_KEY: SOURCE, CLUSTER_KEY: cluster_id}


def publisher_of(meta: Mapping[str, str] | None) -> str:
    """The id of the cluster whose marks are in a node's or a service's meta, or ""."""
    return meta.get(CLUSTER_KEY, "") if meta and meta.get(SOURCE_KEY) == SOURCE else ""


def own_ids(cluster: Cluster) -> frozenset[str]:
    """A cluster answers for those that it was restored over, whose nodes it has taken on."""
    return frozenset((cluster.id, *cluster.former_ids))
