import asyncio
import selectors

from muster.store.etcd.api import EtcdError, under
from muster.text.duration import SECOND

PATIENCE = 30 * SECOND


class VirtualLoop(asyncio.SelectorEventLoop):
    """Jumps to its next timer."""

    def __init__(self):
        self.now = 0.0
        selector = selectors.SelectSelector()
        selector.select = self._jump
        super().__init__(selector)

    def time(self):
        return self.now

    def _jump(self, timeout):
        assert timeout is not None, "every task waits for ever"
        self.now += timeout
        return []


def loop_steady():
    return int(asyncio.get_running_loop().time() * SECOND)


async def soon(probe, seconds=60):
    """Like `eventually`, on the loop. `probe` may be a coroutine function, and etcd may fail it."""
    deadline = loop_steady() + seconds * SECOND
    while True:
        try:
            result = probe()
            if result := await result if asyncio.iscoroutine(result) else result:
                return result
        except EtcdError as error:
            result = error
        assert loop_steady() < deadline, f"still {result!r} after {seconds} s"
        await asyncio.sleep(0.02)


async def change(client, *changes, expected=None, patience=PATIENCE):
    return await client.transact(expected or {}, changes, patience=patience)


async def values(client, prefix, patience=PATIENCE):
    return (await client.read(under(prefix), limit=0, patience=patience)).values
