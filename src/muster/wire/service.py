"""The catalog as Nomad's API returns it."""

from collections.abc import Iterable
from typing import Any

from muster.model.instance import Instance
from muster.model.query import ServiceName
from muster.template.functions.catalog import rendezvous_rank


def instance_to_wire(instance: Instance, index: int, *, with_state: bool) -> dict[str, Any]:
    entry, is_mirrored = instance.entry, instance.consul and instance.consul.is_mirrored
    return {
        "ID": entry.id,
        "ServiceName": entry.name,
        "Namespace": instance.namespace,
        "NodeID": entry.node_id,
        "Datacenter": entry.datacenter,
        "JobID": entry.job_id,
        "AllocID": entry.allocation_id,
        "Tags": entry.tags,
        "Address": entry.address,
        "Port": entry.port,
        "CreateIndex": instance.create_index,
        "ModifyIndex": index,
        **({"State": instance.state, "Reason": instance.reason} if with_state else {}),
        **({"Mirrored": True} if with_state and is_mirrored else {}),
    }


def names_to_wire(namespace: str, names: Iterable[ServiceName]) -> dict[str, Any]:
    return {
        "Namespace": namespace,
        "Services": [{"ServiceName": each.name, "Tags": each.tags} for each in names],
    }


def choose_instances(instances: Iterable[Instance], count: int, key: str) -> list[Instance]:
    """The choice that `nomadService` makes: a key keeps its instances while others come and go."""
    return sorted(instances, key=lambda each: rendezvous_rank(each.entry, each.namespace, key))[:count]
