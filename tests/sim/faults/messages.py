"""Faults of the network."""

from tests.sim.faults.base import Faults


class MessageFaults(Faults):
    async def lose_messages(self):
        await self._garble("lost message")

    async def double_messages(self):
        await self._garble("doubled message")

    async def delay_messages(self):
        await self._garble("late message")

    async def reorder_messages(self):
        await self._garble("reordered message")

    async def partition_node(self):
        node, servers = self._random.choice(self._world.nodes), self._world.servers
        if others := [
            each for each in self._random.choice((servers, servers, [self._server()])) if each is not node
        ]:
            await self._cut(node, others, "node-server partition")

    async def _garble(self, kind):
        with self._take("network") as machine:
            if machine:
                self._network.mishaps[machine] = (kind, self._random.choice((0.05, 0.2, 0.5)))
                await self._last()
                del self._network.mishaps[machine]
