"""A service's history as JSON."""

from typing import Any

from muster.history.reading import Dated, Sighting
from muster.model.history import Change


def change_to_wire(dated: Dated) -> dict[str, Any]:
    change = dated.change
    return {
        "Sequence": dated.sequence,
        "Time": dated.time,
        **_identity(change),
        "From": change.before,
        "To": change.after,
        "Listed": change.is_listed,
        "Cause": change.cause,
    }


def sighting_to_wire(sighting: Sighting) -> dict[str, Any]:
    return {**_identity(sighting), "State": sighting.state, "Listed": sighting.is_listed}


def _identity(instance: Change | Sighting) -> dict[str, Any]:
    return {
        "ID": instance.id,
        "Address": instance.address,
        "Port": instance.port,
        "JobID": instance.job_id,
        "AllocID": instance.allocation_id,
        "NodeID": instance.node_id,
        "NodeName": instance.node_name,
        **({"Mirrored": True} if instance.is_mirrored else {}),
    }
