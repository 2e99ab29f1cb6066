"""The page's files, as one build."""

import hashlib
from pathlib import Path
from typing import NamedTuple

STATIC = Path(__file__).with_name("static")

_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}


class File(NamedTuple):
    content_type: str
    body: bytes


class Build(NamedTuple):
    id: str  # A digest of all files. It is in each one's address, so no page can mix two builds.
    document: File
    files: dict[str, File]  # By their path below the folder.


def read_build(folder: Path = STATIC) -> Build:
    files = {
        path.relative_to(folder).as_posix(): File(_TYPES[path.suffix], path.read_bytes())
        for path in sorted(folder.rglob("*"))
        if path.suffix in _TYPES
    }
    digest = hashlib.sha256()
    for name, file in files.items():
        digest.update(f"{name} {len(file.body)}\n".encode() + file.body)
    build_id, index = digest.hexdigest()[:16], files.pop("index.html")
    return Build(build_id, index._replace(body=index.body.replace(b"{build}", build_id.encode())), files)
