"""Turns a job's CSI volumes into the host volumes that the user has named for them."""

from collections.abc import Mapping

from muster.importer.contents import Fields
from muster.importer.item import ImportStoppedError, Item
from muster.jobspec.errors import quote


class VolumeMap:
    def __init__(self, hosts: Mapping[str, str]) -> None:
        self._hosts = hosts
        self._used: set[str] = set()
        self._owners: dict[str, tuple[str, str]] = {}  # By host volume, the namespace and id that became it.

    @property
    def unused(self) -> list[str]:
        return sorted(self._hosts.keys() - self._used)

    def apply(self, job: Fields, item: Item) -> None:
        """Changes `job`, and tells `item` what that means."""
        for group in job.get("TaskGroups") or ():
            for name, volume in (group.get("Volumes") or {}).items():
                if volume["Type"] == "csi":
                    self._convert(volume, f"group {quote(group['Name'])}, volume {quote(name)}", item)

    def _convert(self, volume: Fields, place: str, item: Item) -> None:
        owner = namespace, source = item.name.namespace, volume["Source"]
        key = next((each for each in (f"{namespace}:{source}", source) if each in self._hosts), None)
        if key is None:
            item.notes.append(f"{place}: -volume {source}=HOST_VOLUME would make it a host volume")
            return
        self._used.add(key)
        host = self._hosts[key]
        if (other := self._owners.setdefault(host, owner)) != owner:
            raise ImportStoppedError(
                f"-volume would put two CSI volumes, {':'.join(other)} and {':'.join(owner)}, in the one "
                f'host volume "{host}". Give each its own, as in -volume {":".join(owner)}=HOST_VOLUME'
            )
        slots = "[N]" if volume.get("PerAlloc") else ""
        item.notes.append(
            f"{place}: the CSI volume {quote(source + slots)} becomes the host volume {quote(host + slots)}. "
            "Copy its data yourself, and change the job's file, which still says csi"
        )
        mode = volume.get("AccessMode") or ""
        if mode.startswith("multi-node"):
            item.notes.append(
                f"{place}: it was {mode}, and nodes share a host volume only if you mount it so"
            )
        if any((volume.get("MountOptions") or {}).values()):
            item.notes.append(f"{place}: its mount_options are left out")
        is_read_only = bool(volume.get("ReadOnly")) or mode.endswith("reader-only")
        volume.update(Type="host", Source=host, AccessMode="", MountOptions=None, ReadOnly=is_read_only)
