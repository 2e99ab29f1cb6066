"""How Muster marks the nodes and the entries that it publishes in a real Consul."""

from collections.abc import Collection, Mapping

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


def node_prefix(cluster_id: str) -> str:
    return f"muster-{cluster_id[:8]}-"


def is_own_node(name: str, meta: Mapping[str, str] | None, cluster_ids: Collection[str]) -> bool:
    """Its name is a mark too, since any registration that leaves out a node's meta erases that."""
    if publisher := publisher_of(meta):
        return publisher in cluster_ids
    return name.lower().startswith(tuple(map(node_prefix, cluster_ids)))


def is_own_entry(service_id: str, meta: Mapping[str, str] | None, cluster_ids: Collection[str]) -> bool:
    """For one on a node of this cluster's."""
    publisher = publisher_of(meta)
    return publisher in cluster_ids if publisher else service_id.startswith(ID_PREFIX)


def own_ids(cluster: Cluster) -> frozenset[str]:
    """A cluster answers for those that it was restored over, whose nodes it has taken on."""
    return frozenset((cluster.id, *cluster.former_ids))
