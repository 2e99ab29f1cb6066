"""Holds a download to its checksum."""

import hashlib
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from muster.model.artifact_source import Checksum, Source, parse_checksum
from muster.node.artifacts.download import download, origin
from muster.node.artifacts.order import FetchError, Order

MAX_LIST_BYTES = 4 << 20
_DIGEST = r"(?P<digest>[0-9a-fA-F]{128}|[0-9a-fA-F]{64}|[0-9a-fA-F]{40}|[0-9a-fA-F]{32})"
_GNU_LINE = re.compile(rf"{_DIGEST}(?:\s+\*?(?P<name>.+))?")
_BSD_LINE = re.compile(rf"(?:MD5|SHA1|SHA256|SHA512) \((?P<name>.+)\) = {_DIGEST}")


def verify(file: Path, source: Source, order: Order, scratch: Path) -> None:
    if (wanted := source.checksum) is None:
        return
    if wanted.kind == "file":
        wanted = _look_up(wanted.value, source, order, scratch / "checksums")
    with file.open("rb") as content:
        found = hashlib.file_digest(content, wanted.kind).hexdigest()
    if found != wanted.value:
        cause = f"checksums did not match: expected {wanted.kind}:{wanted.value}, got {found}"
        raise FetchError(cause, is_recoverable=True)


def _look_up(url: str, source: Source, order: Order, listing: Path) -> Checksum:
    own = urlsplit(source.url)
    try:
        download(url, order, listing, MAX_LIST_BYTES, with_headers=origin(urlsplit(url)) == origin(own))
    except FetchError as error:
        raise FetchError(f"its checksum file: {error}", is_recoverable=error.is_recoverable) from None
    path = f"/{source.subfolder}" if source.getter == "git" else unquote(own.path)
    for line in map(str.strip, listing.read_text(errors="replace").splitlines()):
        found = _GNU_LINE.fullmatch(line) or _BSD_LINE.fullmatch(line)
        is_ours = found and (not found["name"] or path.endswith(f"/{found['name'].removeprefix('./')}"))
        if found and is_ours and (checksum := parse_checksum(found["digest"])):
            return checksum
    raise FetchError(f"its checksum file has no line for {path.rpartition('/')[2]!r}", is_recoverable=True)
