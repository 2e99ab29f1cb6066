"""Claims the agent's data folder."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from muster.agent.errors import StartError
from muster.node.workspace import remove_tree

_FOREIGN_FILES = {
    "Nomad": ("server/raft", "server/node-id", "client/client-id", "client/state.db"),
    "Consul": ("serf/local.snapshot", "raft/raft.db", "raft/wal"),
}


def foreign_data(folder: Path) -> str:
    """Whose data the folder holds, and by which file that shows. Empty if it is neither program's."""
    for program, names in _FOREIGN_FILES.items():
        for name in names:
            if os.path.exists(folder / name):  # noqa: PTH110 - Path's can raise.
                return f"{program}'s data ({name})"
    return ""


@contextmanager
def claim_data_folder(configured: str) -> Iterator[Path]:
    """With none configured, a temporary one that is deleted afterwards."""
    with ExitStack() as stack:
        try:
            folder = Path(configured or tempfile.mkdtemp(prefix="muster-dev-")).resolve()
            if not configured:
                stack.callback(remove_tree, folder)
            if found := foreign_data(folder):
                raise StartError(f"{folder} holds {found}; give Muster a data_dir of its own")
            folder.mkdir(mode=0o711, parents=True, exist_ok=True)
            lock = os.open(folder / "agent.lock", os.O_RDWR | os.O_CREAT, 0o600)
            stack.callback(os.close, lock)
            _take(lock, folder)
        except OSError as error:
            raise StartError(
                f"cannot use the data folder {configured or error.filename}: {error.strerror}"
            ) from None
        yield folder


def _take(lock: int, folder: Path) -> None:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        holder = os.pread(lock, 32, 0).decode(errors="replace").strip() or "unknown"
        raise StartError(f"another agent (pid {holder}) is using the data folder {folder}") from None
    with suppress(OSError):  # Only for the message above, so a full disk is no reason to stop here.
        os.pwrite(lock, f"{os.getpid():<16}".encode(), 0)
