"""Files and their contents as Nomad's API returns them."""

import stat
from typing import Any

import msgspec

from muster.wire.values import timestamp, without_empty

# Go spells a mode as ls does, but with other letters for the kinds of file.
_KIND_LETTERS = {
    stat.S_IFDIR: "d",
    stat.S_IFLNK: "L",
    stat.S_IFIFO: "p",
    stat.S_IFSOCK: "S",
    stat.S_IFBLK: "D",
    stat.S_IFCHR: "Dc",
}
_FLAG_LETTERS = {stat.S_ISUID: "u", stat.S_ISGID: "g", stat.S_ISVTX: "t"}


def file_to_wire(name: str, mode: int, size: int, modify_time: int, content_type: str) -> dict[str, Any]:
    letters = _KIND_LETTERS.get(stat.S_IFMT(mode), "")
    letters += "".join(letter for flag, letter in _FLAG_LETTERS.items() if mode & flag)
    return {
        "Name": name,
        "IsDir": stat.S_ISDIR(mode),
        "Size": size,
        "FileMode": (letters or "-") + stat.filemode(mode & 0o777)[1:],
        "ModTime": timestamp(modify_time) or "1970-01-01T00:00:00Z",
        **without_empty({"ContentType": content_type}),
    }


def encode_frame(path: str, end_offset: int, data: bytes, event: str) -> bytes:
    """An empty frame is a heartbeat."""
    return msgspec.json.encode(
        without_empty({"File": path, "Offset": end_offset, "Data": data, "FileEvent": event})
    )
