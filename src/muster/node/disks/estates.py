"""What a node knows of the disks that its ended allocations leave behind."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from typing import Protocol

from muster.lifecycle.preparation import lacks_disk
from muster.lifecycle.run import AllocationRun
from muster.model.job import Group
from muster.rpc.calls import Calls
from muster.text.duration import HOUR

KEPT_FOR = 2 * HOUR  # Twice the usual longest delay of a reschedule.
TRANSFERS_AT_ONCE = 4  # Each way, so that reports queue behind little.


class Owner(Protocol):
    run: AllocationRun

    @property
    def group(self) -> Group: ...


class Estates:
    def __init__(self) -> None:
        self.owners: Mapping[str, Owner] = {}  # All of the node's allocations.
        self.calls: Calls | None = None  # Set while the node is connected.
        self.moving = asyncio.Lock()  # Held while folders are renamed.
        self.receiving = asyncio.Semaphore(TRANSFERS_AT_ONCE)
        self.sending = Counter[str]()
        self.being_deleted = ""  # What is left of that folder is no disk.

    def claimed(self) -> set[str]:
        """Those whose disk is being sent, or is awaited on this node."""
        claimed = set(self.sending)
        for heir in self.owners.values():
            if not heir.run.is_finished and lacks_disk(heir.run, heir.group):
                claimed.update(self._forebears(heir))
        return claimed

    def unclaimed(self) -> set[str]:
        """Those whose disk a replacement may yet ask for, as far as this node can tell."""
        sticky, passed_on = set[str](), set[str]()
        for key, owner in self.owners.items():
            disk = owner.group.ephemeral_disk
            if disk.sticky or disk.migrate:
                sticky.add(key)
            if owner.run.has_inherited:
                passed_on.update(self._forebears(owner))
        return sticky - passed_on

    def _forebears(self, heir: Owner) -> set[str]:
        found, key = set[str](), heir.run.assignment.previous_id
        while key not in found and (owner := self.owners.get(key)):
            found.add(key)
            key = "" if owner.run.has_inherited else owner.run.assignment.previous_id
        return found
