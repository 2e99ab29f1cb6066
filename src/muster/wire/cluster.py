"""Namespaces and the scheduler's settings, to and from Nomad's JSON."""

import hashlib
from typing import Any

import msgspec

from muster.model.cluster import Namespace, SchedulerConfig
from muster.wire.bodies import NamespaceBody
from muster.wire.decode import InputError, printable

# By the type of job.
_PREEMPTION_FIELDS = {
    "batch": "BatchSchedulerEnabled",
    "service": "ServiceSchedulerEnabled",
    "sysbatch": "SysBatchSchedulerEnabled",
    "system": "SystemSchedulerEnabled",
}


class PreemptionBody(msgspec.Struct, frozen=True, rename=_PREEMPTION_FIELDS):
    batch: bool = False
    service: bool = False
    sysbatch: bool = False
    system: bool = False


class SchedulerBody(msgspec.Struct, frozen=True, rename="pascal"):
    """As in Nomad, it replaces the whole configuration: what it leaves out is turned off."""

    scheduler_algorithm: str = ""
    pause_eval_broker: bool = False
    reject_job_registration: bool = False
    memory_oversubscription_enabled: bool = False
    preemption_config: PreemptionBody = PreemptionBody()


def namespace_to_wire(namespace: Namespace) -> dict[str, Any]:
    content = msgspec.json.encode((namespace.name, namespace.description, namespace.meta), order="sorted")
    return {
        "Name": namespace.name,
        "Description": namespace.description,
        "Meta": namespace.meta or None,
        "Quota": "",
        **dict.fromkeys(
            ("Capabilities", "ConsulConfiguration", "NodePoolConfiguration", "VaultConfiguration")
        ),
        "Hash": hashlib.sha256(content).digest(),
        "CreateIndex": namespace.create_index,
        "ModifyIndex": namespace.modify_index,
    }


def namespace_from_wire(body: NamespaceBody) -> Namespace:
    _refuse_if_set(
        Quota=body.quota,
        Capabilities=any(body.capabilities.values()),
        NodePoolConfiguration=any(body.node_pool_configuration.values()),
        VaultConfiguration=any(body.vault_configuration.values()),
        ConsulConfiguration=any(body.consul_configuration.values()),
    )
    return Namespace(name=body.name, description=body.description, meta=body.meta)


def scheduler_config_to_wire(config: SchedulerConfig) -> dict[str, Any]:
    return {
        "SchedulerAlgorithm": config.algorithm,
        "PauseEvalBroker": config.pause_eval_broker,
        "RejectJobRegistration": config.reject_job_registration,
        "MemoryOversubscriptionEnabled": config.memory_oversubscription,
        "PreemptionConfig": {
            name: kind in config.preempting_types for kind, name in _PREEMPTION_FIELDS.items()
        },
        "CreateIndex": config.create_index,
        "ModifyIndex": config.modify_index,
    }


def scheduler_config_from_wire(body: SchedulerBody) -> SchedulerConfig:
    if body.scheduler_algorithm not in ("", "binpack", "spread"):
        raise InputError(
            f'SchedulerAlgorithm must be "binpack" or "spread", not "{printable(body.scheduler_algorithm)}"'
        )
    return SchedulerConfig(
        algorithm="spread" if body.scheduler_algorithm == "spread" else "binpack",
        memory_oversubscription=body.memory_oversubscription_enabled,
        preempting_types=tuple(kind for kind in _PREEMPTION_FIELDS if getattr(body.preemption_config, kind)),
        pause_eval_broker=body.pause_eval_broker,
        reject_job_registration=body.reject_job_registration,
    )


def _refuse_if_set(**settings: object) -> None:
    for name, value in settings.items():
        if value:
            raise InputError(f"{name} is not supported yet; leave it at its default")
