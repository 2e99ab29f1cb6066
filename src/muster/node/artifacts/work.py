"""The steps of one fetch. All but the last happen in a folder that only the agent can enter."""

import errno
import re
import resource
import secrets
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from muster.model.artifact_source import COMPRESSIONS, Source
from muster.node.artifacts.archives import unpack
from muster.node.artifacts.checksums import verify
from muster.node.artifacts.download import download
from muster.node.artifacts.git import clone
from muster.node.artifacts.order import FetchError, Order, Outcome
from muster.node.artifacts.placing import place
from muster.node.confinement import resolve_inside

_MOST_MEMORY = 1 << 30  # An archive's headers can ask for any amount.
_PASSING = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN, errno.EIO)


def attempt(order: Order, source: Source, scratch: Path) -> Outcome:
    try:
        place(_obtain(order, source, scratch), order)
    except FetchError as error:
        cause, is_recoverable = str(error), error.is_recoverable
    except OSError as error:
        cause, is_recoverable = str(error).replace(f"{scratch}/", ""), error.errno in _PASSING
    except MemoryError:
        cause, is_recoverable = f"it needs more than {_MOST_MEMORY} bytes of memory", False
    except Exception as error:  # Its text could quote anything.
        cause, is_recoverable = f"unexpected {type(error).__name__}", False
    else:
        return Outcome()
    return Outcome(_without_secrets(cause, order, source), is_recoverable)


def _obtain(order: Order, source: Source, scratch: Path) -> Path:
    """The file that becomes the destination, or the folder whose contents go into it."""
    tree, is_file = scratch / "tree", order.artifact.getter_mode == "file"
    tree.mkdir()
    if source.getter == "git":
        clone(source, order, tree)
    else:
        with suppress(ValueError, OSError):  # There may be a lower limit already.
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
        file = scratch / "download"
        download(source.url, order, file, order.settings.http_max_size)
        verify(file, source, order, scratch)
        name = "file" if is_file and source.archive in ("", *COMPRESSIONS) else source.filename
        if source.archive:
            unpack(file, source.archive, tree, name, order.settings)
        else:
            file.rename(tree / name)
    chosen = _choose(tree, source.subfolder) if source.subfolder else tree
    if is_file:
        chosen = _only_file(chosen)
        if source.getter == "git":
            verify(chosen, source, order, scratch)
    elif not chosen.is_dir():
        raise FetchError(f'{source.subfolder!r} is not a folder: set mode = "file"')
    # No link can leave it and come back by a name that it cannot know.
    return chosen.rename(scratch / secrets.token_hex(16))


def _choose(tree: Path, pattern: str) -> Path:
    found = [tree] if pattern == "." else list(tree.glob(re.sub(r"\*+", "*", pattern)))
    if len(found) != 1:
        raise FetchError(f"{pattern!r} must match one path in what was downloaded, and matches {len(found)}")
    try:
        return tree / resolve_inside(tree, str(found[0]))
    except PermissionError:
        raise FetchError(f"{pattern!r} is a link that leads out of the artifact") from None


def _only_file(chosen: Path) -> Path:
    files = [each for each in chosen.rglob("*") if not each.is_dir()] if chosen.is_dir() else [chosen]
    if len(files) != 1 or files[0].is_symlink():
        raise FetchError('mode "file" needs exactly one regular file, and it holds something else')
    return files[0]


def _without_secrets(cause: str, order: Order, source: Source) -> str:
    """A server may repeat what it was sent."""
    url = urlsplit(source.url)
    login = (url.password or url.username or "") if url.scheme != "ssh" else ""
    values = [pair.partition("=")[2] for pair in url.query.split("&")]
    values += order.artifact.getter_headers.values()
    hidden = {login, *(value for value in values if len(value) >= 6)}
    for secret in sorted({*hidden, *map(unquote, hidden)} - {""}, key=len, reverse=True):
        cause = cause.replace(secret, "[redacted]")
    return "".join(each if each.isprintable() else " " for each in cause[:600])
