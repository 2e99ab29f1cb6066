"""The side of the allocation that leaves a disk behind."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from muster.host.runtime import to_its_end
from muster.node.disks import places
from muster.node.disks.estates import TRANSFERS_AT_ONCE
from muster.node.disks.packing import pack
from muster.node.disks.stream import StreamError
from muster.node.facilities import Facilities
from muster.rpc.calls import CallError, Replies
from muster.rpc.requests import SendDisk

BUSY = 429


async def find_disk(node: Facilities, allocation_id: str, task_names: Iterable[str]) -> dict[str, Path]:
    """With `estates.moving` held. Raises CallError or OSError."""
    if (owner := node.estates.owners.get(allocation_id)) is None:
        raise CallError(404, f'node "{node.profile.name}" no longer has it')
    if not owner.run.is_finished:
        raise CallError(409, "it has not ended")
    tasks, folder = owner.run.tasks, node.workspace.folder(allocation_id)
    parts = places.parts_of(name for name in task_names if name in tasks)
    has_run = any(task.started_at for task in tasks.values())
    if node.estates.being_deleted == allocation_id or not (
        found := await node.runtime.offload(partial(places.locate, folder, parts, has_run=has_run))
    ):
        raise CallError(
            404, f'node "{node.profile.name}" no longer has it' if has_run else "it never started"
        )
    return found


async def send_disk(node: Facilities, request: SendDisk) -> Replies:
    """Raises CallError."""
    estates, key = node.estates, request.allocation_id
    if estates.sending.total() >= TRANSFERS_AT_ONCE:
        raise CallError(BUSY, f'node "{node.profile.name}" is busy sending other disks')
    estates.sending.update([key])
    chunks = None
    try:
        async with estates.moving:
            chunks = pack(node.workspace.folder(key), await find_disk(node, key, request.tasks))
            read = partial(next, chunks, b"")
            chunk = await to_its_end(node.runtime.offload(read))
        while chunk:
            yield chunk
            chunk = await to_its_end(node.runtime.offload(read))
    except StreamError as error:
        raise CallError(422, str(error)) from None
    except OSError as error:
        raise CallError(500, f'node "{node.profile.name}" cannot read it: {error.strerror}') from None
    finally:
        estates.sending.subtract([key])
        estates.sending = +estates.sending
        if chunks:
            chunks.close()
