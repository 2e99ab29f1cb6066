"""A node pool, to and from Nomad's JSON."""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct, field

from muster.model.node_pool import NodePool
from muster.text.duration import HOUR
from muster.wire.decode import InputError

# Nomad's clients write a duration as nanoseconds or as text.
_DEFAULT_IDENTITY_TTLS = (0, "", "0s", 24 * HOUR, "24h", "24h0m0s")


class NodePoolBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    name: str = ""
    description: str = ""
    meta: dict[str, str] = {}
    node_identity_ttl: Any = field(default=0, name="NodeIdentityTTL")
    scheduler_configuration: dict[str, Any] | None = None


def node_pool_to_wire(pool: NodePool) -> dict[str, Any]:
    content = msgspec.json.encode((pool.name, pool.description, pool.meta), order="sorted")
    return {
        "Name": pool.name,
        "Description": pool.description,
        "Meta": pool.meta or None,
        "NodeIdentityTTL": 0,
        "SchedulerConfiguration": None,
        "Hash": hashlib.sha256(content).digest(),
        "CreateIndex": pool.create_index,
        "ModifyIndex": pool.modify_index,
    }


def node_pool_from_wire(body: NodePoolBody) -> NodePool:
    if body.scheduler_configuration is not None:
        raise InputError("SchedulerConfiguration is not supported: every pool is scheduled by the cluster's")
    if body.node_identity_ttl not in _DEFAULT_IDENTITY_TTLS:
        raise InputError("NodeIdentityTTL is not supported yet: a node's identity does not expire")
    return NodePool(name=body.name, description=body.description, meta=body.meta)
