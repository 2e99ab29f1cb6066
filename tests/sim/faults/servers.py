"""Faults that take several servers, and their etcd."""

import asyncio

from muster.text.duration import MILLISECOND
from tests.sim.faults.base import Faults


class ServerFaults(Faults):
    async def kill_leader(self):
        with self._take("agent", [self._world.leader or self._server()]) as machine:
            if machine:
                await self._crash(machine, "agent crash")

    async def freeze_leader(self):
        await self._freeze([self._world.leader or self._server()])

    async def partition_servers(self):
        server = self._server()
        others = [each for each in self._world.servers if each is not server]
        await self._cut(server, others[: self._random.randint(1, 2)], "server-server partition")

    async def partition_etcd(self):
        switch = self._random.choice(({"is_cut_off": True}, {"request_loss": 1}, {"reply_loss": 1}))
        await self._spoil_etcd(self._server(), "server-etcd partition", **switch)

    async def isolate_server(self):
        server = self._server()
        others = [each for each in self._world.machines if each is not server]
        await asyncio.gather(
            self._cut(server, others, "server-server partition"),
            self._spoil_etcd(server, "server-etcd partition", is_cut_off=True),
        )

    async def lose_etcd_replies(self):
        chance = self._random.choice((0.1, 0.4))
        await self._spoil_etcd(self._server(), "etcd losing replies", reply_loss=chance, request_loss=0.05)

    async def delay_etcd_writes(self):
        chance = self._random.choice((0.1, 0.5))
        await self._spoil_etcd(
            self._server(), "etcd writing late", late_writes=chance, latency=50 * MILLISECOND
        )

    async def lose_watches(self):
        server = self._random.choice(self._world.servers)
        self._note(server.name, "loses its watch", "lost watch")
        self._random.choice((server.etcd.break_watches, server.etcd.silence_watches))()

    async def stop_etcd(self):
        with self._take("process", [self._world.etcd]) as etcd:
            if etcd:
                self._note("etcd", "stops", "etcd outage")
                etcd.stop()
                await self._last()
                self._note("etcd", "starts")
                etcd.start()

    async def fill_etcd(self):
        with self._take("disk", [self._world.etcd]) as etcd:
            if etcd:
                self._note("etcd", "reaches its quota", "full etcd")
                quota, etcd.quota = etcd.quota, etcd.size
                await self._last()
                self._note("etcd", "is given room")
                etcd.quota = quota
                etcd.disarm()

    async def _spoil_etcd(self, server, kind, **switches):
        with self._take("way to etcd", [server]) as machine:
            if machine:
                self._note(machine.name, f"{kind}: {switches}", kind)
                vars(machine.etcd).update(switches)
                await self._last()
                self._note(machine.name, "reaches etcd again")
                machine.etcd.heal()
