"""The requests that change a node, and what they are answered with."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from muster.model.evaluation import Evaluation


class DrainSpec(Struct, frozen=True, kw_only=True, rename="pascal"):
    deadline: int = 0
    ignore_system_jobs: bool = False


class NodeBody(Struct, frozen=True, kw_only=True, rename="pascal"):
    node_id: str = field(default="", name="NodeID")


class DrainBody(NodeBody, frozen=True, kw_only=True):
    drain_spec: DrainSpec | None = None  # None cancels.
    mark_eligible: bool = False
    meta: dict[str, str] = {}


class EligibilityBody(NodeBody, frozen=True, kw_only=True):
    eligibility: str = ""


def node_receipt(evaluations: Sequence[Evaluation], index: int) -> dict[str, Any]:
    return {
        "EvalIDs": [each.id for each in evaluations] or None,
        "EvalCreateIndex": index if evaluations else 0,
        "NodeModifyIndex": index,
        "Index": index,
    }
