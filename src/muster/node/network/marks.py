"""What tells this node's networks from everybody else's, with nothing stored."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path


class Marks:
    def __init__(self, data_folder: Path) -> None:
        processes = 0  # Two containers may each have a data folder of this path.
        with suppress(OSError):
            processes = Path("/proc/self/ns/pid").stat().st_ino
        digest = hashlib.sha256(os.fsencode(f"{processes}:{data_folder}")).digest()
        self.name = f"muster-{digest[:8].hex()}"  # The CNI network's, and in the comments of firewall rules.
        # The kernel sets it as it makes the bridge, so there is no moment at which that has no owner.
        self.bridge_mac = (b"\x02" + digest[:5]).hex(":")
        # Not in the data folder: wiping that must lose nothing, and could not delete a mount point.
        self.folder = Path("/run", f"{self.name}-network")
