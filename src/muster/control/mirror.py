"""Holds the mirror to what a real Consul has said. Nothing else writes it."""

from collections.abc import Iterable

from msgspec.structs import replace

from muster.control.refusal import ConflictError
from muster.model.entry import HealthCheck
from muster.model.mirror import Mirrored, MirrorHead, MirrorKey
from muster.model.moment import Moment
from muster.state.changes import Changes
from muster.state.state import State


def is_current(state: State, wanted: Mirrored, *, with_output: bool) -> bool:
    """Without `with_output`, what checks have printed does not count."""
    known = state.mirrored.get(wanted.key)
    if known is None or (known.host, known.offer) != (wanted.host, wanted.offer):
        return False
    return known.checks == wanted.checks or (not with_output and _mute(known.checks) == _mute(wanted.checks))


def take_in(state: State, moment: Moment, records: Iterable[Mirrored]) -> Changes:
    return Changes([_stamped(each, state.mirrored.get(each.key), moment.index) for each in records])


def let_go(state: State, moment: Moment, keys: Iterable[MirrorKey]) -> Changes:
    return Changes(delete=list(filter(None, map(state.mirrored.get, keys))))


def set_head(state: State, moment: Moment, head: MirrorHead | None) -> Changes:
    known = state.mirror_heads.get(MirrorHead.key)
    if head == known:
        return Changes()
    return Changes([head]) if head else Changes(delete=list(state.mirror_heads))


def mirrored_with_check(state: State, host_key: str, check_id: str) -> Mirrored | None:
    """The node or the service that has this check as its own."""
    for record in state.mirrored.by("node", host_key):
        for check in record.checks:
            if check.id == check_id and check.service_id == record.key[1]:
                return record
    return None


def refuse_mirrored(what: str, verb: str = "deleted") -> ConflictError:
    return ConflictError(
        f"{what} cannot be {verb} here: it is the real Consul's, and the bridge only mirrors it. "
        "Change it in the real Consul"
    )


def _mute(checks: tuple[HealthCheck, ...]) -> list[HealthCheck]:
    return [replace(each, output="") for each in checks]


def _stamped(wanted: Mirrored, known: Mirrored | None, index: int) -> Mirrored:
    if known is None:
        return replace(wanted, create_index=index, modify_index=index, checks_index=index)
    is_same = (known.host, known.offer) == (wanted.host, wanted.offer)
    return replace(
        wanted,
        create_index=known.create_index,
        modify_index=known.modify_index if is_same else index,
        checks_index=known.checks_index if known.checks == wanted.checks else index,
    )
