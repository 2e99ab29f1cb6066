"""What is written down of each namespace before it is made. A record is also the lease of its address."""

import shutil
from pathlib import Path

import msgspec
from msgspec import Struct

from muster.model.network import PortMapping, Sandbox


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    version: int
    id: str = ""  # The sandbox's. Empty until its namespace is mounted.
    has_anchor: bool = False
    container_id: str = ""
    anchor_pid: int = 0
    bridge: str = ""  # Empty until the plugins may have run, and in the mode "none".
    address: str = ""
    subnet: str = ""
    ports: tuple[PortMapping, ...] = ()
    veth: str = ""  # The host's end.
    is_complete: bool = False


NOTHING_YET = Record(version=1)


class Place:
    """One allocation's folder."""

    def __init__(self, top: Path, allocation_id: str) -> None:
        self.allocation_id = allocation_id
        self.folder = top / allocation_id
        self.namespace = self.folder / "namespace"
        self.hosts = self.folder / "hosts"
        self.resolver = self.folder / "resolv.conf"
        self._record = self.folder / "record.json"

    def read(self) -> Record:
        try:
            return msgspec.json.decode(self._record.read_bytes(), type=Record)
        except (FileNotFoundError, msgspec.DecodeError):  # Only a power cut damages one, and that ends all.
            return NOTHING_YET

    def write(self, record: Record) -> Record:
        self.folder.mkdir(mode=0o711, exist_ok=True)
        draft = self._record.with_suffix(".draft")
        draft.write_bytes(msgspec.json.encode(record))
        draft.replace(self._record)
        return record

    def remove(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)

    def sandbox(self, record: Record) -> Sandbox:
        return Sandbox(
            id=record.id,
            path=str(self.namespace),
            container_id=record.container_id,
            address=record.address,
            hosts_file=str(self.hosts),
            resolver_file=str(self.resolver),
        )


def places_in(top: Path) -> list[Place]:
    try:
        return [Place(top, each.name) for each in top.iterdir()]
    except (FileNotFoundError, PermissionError):
        return []
