"""The names by which a process tree is found again: of its files, its cgroup and its label.

A tree's key is "task/" and the process id, or "command/" and a random text.
"""

import os
import re
from _blake2 import blake2b  # hashlib would load OpenSSL, and every fork would pay for its mappings.

from muster.drivers.supervisor import linux
from muster.drivers.supervisor.linux import Identity

TASK = "task/"
COMMAND = "command/"
STREAMS = ("stdout", "stderr")
MAX_NAME_BYTES = 220  # Leaves room for the cgroup's prefix in the 255 bytes of a file name.

_UNSAFE = re.compile(r"[%/\x00-\x20]")
_ESCAPE = re.compile(r"%([0-9A-F]{2})")
_LABEL = re.compile(r"([0-9]{1,10}):([0-9]{1,20}):(.+)")


def _digest(text: str, length: int) -> str:
    return blake2b(os.fsencode(text), digest_size=length // 2).hexdigest()


def _escape(key: str) -> str:
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", key)


def name_of(key: str) -> str:
    name = _escape(key)
    return name if len(os.fsencode(name)) <= MAX_NAME_BYTES else _digest(key, 64)


def key_of(name: str) -> str | None:
    """None for a name that is a digest, or is none of ours."""
    key = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), name)
    return key if key.startswith((TASK, COMMAND)) else None


def fifo_name(key: str, stream: str) -> str:
    return f"{name_of(key)}.{stream}"


def label_of(key: str, leader: Identity) -> str:
    return f"{leader.pid}:{leader.started}:{_escape(key)}"


def parse_label(label: str) -> tuple[str, Identity] | None:
    match = _LABEL.fullmatch(label)
    if match and (key := key_of(match[3])):
        return key, Identity(int(match[1]), int(match[2]))
    return None


class NodeNames:
    """What tells this node's processes from those of every other, with nothing stored."""

    def __init__(self, real_folder: str) -> None:
        # Two containers may each have a folder of this path.
        mark = _digest(f"{linux.pid_namespace()}:{real_folder}", 20)
        self.folder = real_folder
        self.cgroup_prefix = f"muster-{mark}-"
        # The mark is in the name, so that a task of an agent that is itself a task can carry both labels.
        self.label_variable = f"MUSTER_LABEL_{mark.upper()}"

    def name_of_fifo(self, path: str) -> str:
        """The name of the tree whose FIFO this is, or ""."""
        folder, _, file = path.rpartition("/")
        name, _, stream = file.rpartition(".")
        return name if folder == self.folder and stream in STREAMS else ""

    def fifo_path(self, key: str, stream: str) -> str:
        return f"{self.folder}/{fifo_name(key, stream)}"
