"""What bridge networks are configured with."""

from msgspec import Struct

USUAL_CNI_PATH = ("/opt/cni/bin", "/usr/libexec/cni", "/usr/lib/cni")


class NetworkSettings(Struct, frozen=True, kw_only=True):
    cni_path: tuple[str, ...] = USUAL_CNI_PATH
    name: str = ""  # The bridge's. Empty for the first free one, as with `subnet`.
    subnet: str = ""
    has_hairpin: bool = False
    serves_dns: bool = False
