"""A folder of the host, which a node offers, a group asks for and a task mounts."""

from msgspec import Struct, field


class HostVolume(Struct, frozen=True, kw_only=True):
    name: str
    path: str
    is_read_only: bool = False


class VolumeRequest(Struct, frozen=True, kw_only=True, rename="pascal"):
    name: str = ""
    type: str = ""
    source: str = ""
    read_only: bool = False
    per_alloc: bool = False

    def source_for(self, slot: int) -> str:
        return f"{self.source}[{slot}]" if self.per_alloc else self.source


class VolumeMount(Struct, frozen=True, kw_only=True, rename="pascal"):
    volume: str = ""
    destination: str = ""
    read_only: bool = False
    propagation_mode: str = "private"
    selinux_label: str = field(default="", name="SELinuxLabel")
