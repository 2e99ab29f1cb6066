"""The allocations of a job or a node."""

from functools import partial
from typing import Any

from muster.api.call import Call
from muster.api.overviews.window import Listing, Window
from muster.model.allocation import Allocation
from muster.wire.allocation_overview import (
    ALLOCATION_STATUSES,
    allocation_order,
    allocation_row,
    allocation_text,
    shown_status,
)


def allocations_window(call: Call) -> Window[Allocation]:
    state, catalog = call.state, call.server.catalog

    def to_wire(allocation: Allocation) -> dict[str, Any] | None:
        now = state.allocations.get(allocation.key)
        return allocation_row(state, now, catalog.of_allocation(now.key, "all")) if now else None

    listing = Listing(
        statuses=ALLOCATION_STATUSES,
        status_of=shown_status,
        text_of=partial(allocation_text, state),
        order_of=allocation_order,
        to_wire=to_wire,
    )
    return Window(call, listing)
