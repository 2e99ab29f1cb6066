"""Going back to a snapshot, as docs/snapshots.md has it."""

from contextlib import ExitStack

from muster.host.runtime import sleep
from muster.text.duration import SECOND
from tests.sim.client import ask, order, send
from tests.sim.faults.base import Faults

SNAPSHOT = "/v1/operator/snapshot"


class Restores(Faults):
    async def restore_in_place(self):
        with self._take("snapshots", [self._world]) as is_free:
            if is_free and (snapshot := await self._save()):
                await self._last()
                await order(self._agent(), "restore in place", "PUT", SNAPSHOT, snapshot)
                await self._last()
                await confirm(self._agent())

    async def lose_store(self):
        with self._take("snapshots", [self._world]) as is_free:
            if is_free and (snapshot := await self._save()):
                await self._last()
                with ExitStack() as stack:
                    if not all(
                        stack.enter_context(self._take("agent", [each])) for each in self._world.servers
                    ):
                        return
                    await self._start_afresh(snapshot)
                await self._last()
                await confirm(self._agent())

    async def _save(self):
        asked_at = self._world.clock.now
        answer = await order(self._agent(), "snapshot saved", "GET", SNAPSHOT)
        if answer.status != 200:
            return None
        self._world.orders.note_snapshot(int(answer.headers["X-Nomad-Index"]), asked_at)
        return answer.body

    async def _start_afresh(self, snapshot):
        world = self._world
        self._note("operator", "the servers' store is lost, and no client is let in until it is restored")
        world.is_closed = True
        world.etcd_prefix += "-new"
        for server in world.servers:
            server.kill_agent()
            server.disk.databases.pop("server", None)
            server.start_agent()
        while world.is_closed:  # Until the restore is seen.
            await sleep(SECOND // 2)
            await send(self._random.choice(world.servers), "PUT", SNAPSHOT, snapshot)
        self._note("operator", "clients are let in again", "restore of a lost store")

    def _agent(self):
        return self._random.choice(self._world.machines)


async def confirm(machine):
    review = await ask(machine, "GET", f"{SNAPSHOT}/review")
    if review.status == 200:
        machine.world.orders.has_confirmed = True
        await order(machine, "restore confirmed", "PUT", f"{SNAPSHOT}/confirm?review={review.json['ID']}")
