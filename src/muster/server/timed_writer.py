"""Notes how long the store takes for each of the leader's writes."""

from collections.abc import Sequence

from muster.host.runtime import Runtime
from muster.host.timings import Timings
from muster.store.council import Writer
from muster.store.store import Row


class TimedWriter:
    def __init__(self, writer: Writer, timings: Timings, runtime: Runtime) -> None:
        self._writer, self._timings, self._steady = writer, timings, runtime.steady

    async def write(self, index: int, rows: Sequence[Row]) -> None:
        start = self._steady()
        await self._writer.write(index, rows)
        self._timings.note(self._steady() - start)
