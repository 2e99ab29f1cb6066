import subprocess
import sys

PROGRAM = """
import asyncio, gc, weakref
from muster.agent import memory

class Cycle:
    def __init__(self):
        self.own = self

async def main():
    memory.FULL_COLLECTION_INTERVAL = 10**6
    tending = asyncio.create_task(memory.tend_memory())
    await asyncio.sleep(0)
    kept = [Cycle() for _ in range(50_000)]
    print(len(gc.get_objects()) < 10_000)
    witness = weakref.ref(kept[0])
    del kept
    gc.collect()
    print(witness() is not None)
    while witness():
        await asyncio.sleep(0.01)

asyncio.run(main())
"""


def test_growth_is_set_aside_and_its_cycles_still_go_in_the_end():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=60)
    assert (result.stdout.split(), result.returncode) == (["True", "True"], 0), result.stderr
