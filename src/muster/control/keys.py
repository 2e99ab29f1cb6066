"""The life of the cluster's keys: published ahead, active, retired, and removed once nothing needs them."""

from collections.abc import Iterator

from msgspec.structs import replace

from muster.control.refusal import ConflictError, NotFoundError, RefusedError
from muster.model.cluster_key import ClusterKey, KeySchedule
from muster.model.moment import Moment
from muster.state.changes import Changes
from muster.state.state import State
from muster.text.counting import counted


def active_key(state: State) -> ClusterKey | None:
    return next((key for key in state.cluster_keys if key.is_active), None)


def retired(key: ClusterKey, moment: Moment) -> ClusterKey:
    return replace(
        key, is_active=False, retire_index=moment.index, retire_time=moment.time, modify_index=moment.index
    )


def add_key(
    state: State, moment: Moment, key: ClusterKey, *, publish_time: int = 0, full: bool = False
) -> Changes:
    """The new key comes first. With a `publish_time` it is only published, and becomes active then."""
    key = replace(
        key,
        publish_time=publish_time,
        create_time=moment.time,
        create_index=moment.index,
        modify_index=moment.index,
    )
    return Changes([key]) if publish_time else _activate(state, moment, key, full=full)


def next_publish_time(state: State, now: int, schedule: KeySchedule) -> int | None:
    """For the key that is due: 0 for one that is active at once, None if none is.

    A successor is published half a term ahead, so that those who cache the public keys have it in time.
    """
    if (active := active_key(state)) is None:
        return 0
    half = schedule.root_key_rotation_threshold // 2
    if now < (active.publish_time or active.create_time) + half:
        return None
    return None if any(key.is_prepublished for key in state.cluster_keys) else now + half


def remove_key(state: State, moment: Moment, key_id: str, *, force: bool) -> Changes:
    if (key := state.cluster_keys.get(key_id)) is None:
        raise NotFoundError("root key not found")
    if key.is_active:
        raise RefusedError("active root key cannot be deleted - call rotate first")
    if not force and (use := next(_uses(state, key), "")):
        raise ConflictError(f"root key in use, cannot delete: {use}")
    return Changes(delete=[key])


def remove_unused_keys(state: State, moment: Moment, schedule: KeySchedule) -> Changes:
    if state.cluster.is_held:  # The nodes that are yet to be heard run allocations that nobody knows of.
        return Changes()
    term, grace = schedule.root_key_rotation_threshold, schedule.root_key_gc_threshold
    return Changes(
        delete=[
            key
            for key in state.cluster_keys
            if key.retire_index
            and moment.time >= max(key.create_time + term, key.retire_time) + grace
            and not any(_uses(state, key))
        ]
    )


def activate(state: State, moment: Moment, key: ClusterKey) -> Changes:
    return _activate(state, moment, replace(key, modify_index=moment.index), full=False)


def _activate(state: State, moment: Moment, key: ClusterKey, *, full: bool) -> Changes:
    others = []
    for each in state.cluster_keys:
        changed = retired(each, moment) if each.is_active else each
        if full and state.variables.by("key_id", each.id):
            changed = replace(changed, is_rekeying=True, modify_index=moment.index)
        if changed is not each:
            others.append(changed)
    return Changes([replace(key, is_active=True), *others])


def _uses(state: State, key: ClusterKey) -> Iterator[str]:
    if count := len(state.variables.by("key_id", key.id)):
        yield f"it encrypts {counted(count, 'variable')}; a full rotation moves them to a new key"
    for each in state.allocations if key.retire_index else ():
        if (each.create_index <= key.retire_index or each.is_adopted) and not each.is_finished:
            yield f"allocation {each.key} may hold an identity that it signed"
