"""What all faults share. A fault is a public coroutine of a subclass, and also puts things right again."""

from contextlib import contextmanager
from dataclasses import dataclass, field

from muster.host.runtime import sleep
from muster.text.duration import MILLISECOND, SECOND


@dataclass
class Storm:
    end: int
    taken: set = field(default_factory=set)  # Each is a machine, and the part of it that a fault has.
    latest_skew: int = 0  # Of any server's wall clock.


class Faults:
    def __init__(self, world, storm):
        self._world, self._network, self._note = world, world.network, world.timeline.note
        self._storm = storm
        self._random = world.random(type(self).__name__)

    async def _last(self):
        """A moment, about as long as a lease, or about as long as a heartbeat."""
        longest = self._random.choice((SECOND, 8 * SECOND, 8 * SECOND, 2 * self._world.plan.heartbeat))
        left = self._storm.end - self._world.clock.now
        await sleep(100 * MILLISECOND + max(min(self._random.randrange(longest), left), 0))

    def _server(self):
        """The leader more often than not."""
        return self._random.choice([self._world.leader, None]) or self._random.choice(self._world.servers)

    @contextmanager
    def _take(self, part, among=None):
        """Gives None if another fault has the one that was drawn."""
        machine = self._random.choice(
            among or [self._server(), *self._random.choices(self._world.nodes, k=2)]
        )
        if (machine, part) in self._storm.taken:
            yield None
            return
        self._storm.taken.add((machine, part))
        yield machine
        self._storm.taken.remove((machine, part))

    async def _crash(self, machine, kind):
        self._note(machine.name, "is killed", kind)
        machine.kill_agent()
        await self._last()
        machine.start_agent()

    async def _freeze(self, among=None):
        with self._take("agent", among) as machine:
            if machine:
                process = machine.process
                self._note(machine.name, "is frozen", "frozen agent")
                process.is_frozen = True
                await self._last()
                self._note(machine.name, "is thawed")
                process.thaw()

    async def _cut(self, machine, others, kind):
        outward = [(machine.name, other.name) for other in others]
        inward = [(other.name, machine.name) for other in others]
        cuts = self._random.choice((outward, inward, outward + inward, outward + inward))
        shown = " ".join(f"{sender}>{receiver}" for sender, receiver in cuts)
        self._note("network", f"cuts {shown}", kind)
        self._world.timeline.counts["one-sided partition"] += len(cuts) == len(others)
        self._network.cuts.update(cuts)
        await self._last()
        self._network.cuts.subtract(cuts)
        self._note("network", f"mends {shown}")
