"""Saves, restores, reviews and confirms snapshots."""

from functools import partial
from random import Random

import structlog
from msgspec.structs import replace

from muster import __version__
from muster.control.refusal import ConflictError
from muster.control.restore.confirmation import confirm_restore, held_restore
from muster.control.restore.replacement import (
    Saved,
    are_same_cluster,
    first_index,
    require_replaceable,
    restore_snapshot,
)
from muster.control.restore.review import Review
from muster.control.restore.sanity import flaws
from muster.host.runtime import Runtime, Slice
from muster.server.records import from_rows
from muster.server.server import Server
from muster.state.catalog_index import CatalogIndex
from muster.state.state import State
from muster.store.snapshot import Header, SnapshotError, read_snapshot, write_snapshot
from muster.store.store import StoreError
from muster.text.counting import counted

_MOST_REVIEWS = 3  # For one confirmation, while jobs or nodes change under them.

log = structlog.get_logger()


async def save(server: Server, runtime: Runtime) -> tuple[int, bytes]:
    """The index, and the file. Raises SnapshotError."""
    cluster, (index, rows) = server.state.cluster, server.contents()
    header = Header(
        cluster_id=cluster.id,
        epoch=cluster.epoch,
        index=index,
        time=runtime.wall(),
        muster_version=__version__,
    )
    return index, b"".join(await write_snapshot(header, rows))


def load(content: bytes) -> Saved:
    """Touches nothing but its own state, so it can run in a thread. Raises SnapshotError."""
    snapshot, state = read_snapshot(content), State(is_scheduled_on=False)
    header = snapshot.header
    try:
        state.apply(from_rows(state, snapshot.rows()), header.index)
    except StoreError as error:
        raise SnapshotError(str(error).replace("the store holds", "it holds")) from None
    if flaw := next(flaws(state), ""):
        raise SnapshotError(f"it is inconsistent: {flaw}")
    if (state.cluster.id, state.cluster.epoch) != (header.cluster_id, header.epoch):
        raise SnapshotError("it is inconsistent: its header and its records are of different clusters")
    try:
        CatalogIndex(state)
    except Exception as error:  # In a commit, the same would end the server.
        raise SnapshotError(f"it is inconsistent: no catalog can be derived from it ({error!r})") from None
    return Saved(state, header.time)


async def restore(
    server: Server,
    runtime: Runtime,
    content: bytes,
    restore_id: str,
    *,
    force: bool,
    lost_root_key: bool = False,
) -> int:
    """Returns the commit's index. Raises SnapshotError, RefusedError or StoreError."""
    saved = await runtime.offload(partial(load, content))
    require_replaceable(server.working_state, saved, force=force)  # Before any node is disconnected.
    if not lost_root_key:
        _require_readable(server, saved.state)
    keys = (*saved.state.cluster_keys, *server.working_state.cluster_keys)
    saved = saved._replace(
        closed_keys=frozenset(filter(server.keyring.trouble_with, keys)),
        mends_mesh_ca=_opens_ca_of(server, saved.state) and not _opens_ca_of(server, server.working_state),
    )
    log.warning("Restoring a snapshot", cluster=saved.state.cluster.id, index=saved.state.index)
    index = first_index(server.working_state, saved, runtime.wall())
    decide = partial(restore_snapshot, saved=saved, restore_id=restore_id, force=force)
    return (await server.replace_state(index, decide)).index


def _require_readable(server: Server, saved: State) -> None:
    """A key that only signs is not needed. One that the server has too may have been sealed again since."""
    count, cause = 0, ""
    for key in saved.cluster_keys:
        copies = (server.working_state.cluster_keys.get(key.id) or key, key)
        variables = saved.variables.by("key_id", key.id)
        if variables and all(map(server.keyring.trouble_with, copies)):
            count, cause = count + len(variables), server.keyring.trouble_with(key)
    if count:
        raise ConflictError(
            f"nothing was changed, since {counted(count, 'variable')} of the snapshot could not be read "
            f"here: {cause}. To restore the rest all the same, give lost_root_key=true"
        )
    own = server.working_state
    keeps_own_ca = are_same_cluster(own, saved) and _opens_ca_of(server, own)
    if saved.mesh_ca and not keeps_own_ca and (cause := server.keyring.trouble_with_mesh_key(saved.mesh_ca)):
        raise ConflictError(
            f"nothing was changed, since the mesh's CA of the snapshot could not sign here: {cause}. "
            "To restore the rest all the same, give lost_root_key=true"
        )


def _opens_ca_of(server: Server, state: State) -> bool:
    return state.mesh_ca is not None and not server.keyring.trouble_with_mesh_key(state.mesh_ca)


async def review(server: Server, runtime: Runtime) -> Review:
    """In slices. Raises RefusedError."""
    state = server.working_state
    # The same dice each time, so that only a change of the state changes the review.
    found = Review(state, replace(server.moment(), random=Random(held_restore(state).index)))
    time_slice = Slice(runtime)
    for _ in found.steps():
        if time_slice.is_over:
            await time_slice.next()
            if held_restore(server.working_state) != found.restore:
                raise ConflictError("another snapshot was restored meanwhile")
    return found


async def confirm(server: Server, runtime: Runtime, review_id: str | None) -> tuple[int, Review]:
    """Without an id, whatever the review says is confirmed. Raises RefusedError or StoreError."""
    state = server.working_state
    for _ in range(_MOST_REVIEWS):
        inputs = (state.jobs.index, state.nodes.index)
        found = await review(server, runtime)
        is_steady = inputs == (state.jobs.index, state.nodes.index)
        if review_id is None or (is_steady and review_id == found.id):
            return (await server.submit(confirm_restore)).index, found
        if is_steady:
            break
    raise ConflictError(
        "the review has changed since it was shown, so nothing is confirmed; "
        'see "muster operator snapshot review"'
    )
