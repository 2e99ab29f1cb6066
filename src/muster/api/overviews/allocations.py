"""The allocations of a job or a node."""

from functools import partial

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
    state = call.state
    listing: Listing[Allocation] = Listing(
        statuses=ALLOCATION_STATUSES,
        status_of=shown_status,
        text_of=partial(allocation_text, state),
        order_of=allocation_order,
        to_wire=lambda each: allocation_row(state, now) if (now := state.allocations.get(each.key)) else None,
    )
    return Window(call, listing)
