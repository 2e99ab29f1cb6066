"""The hold on scheduling, from a restore until an operator has confirmed it."""

from muster.control.refusal import ConflictError
from muster.model.cluster import HELD
from muster.state.state import State


def require_unheld(state: State) -> None:
    if state.cluster.is_held:
        raise ConflictError(HELD)
