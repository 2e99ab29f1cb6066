"""The history must give what the catalog held at earlier moments, on every server and after every restart."""

from typing import NamedTuple

from muster.history.limits import LIMITS, Limits
from muster.history.reading import Past
from muster.model.history import HistoryHead

_TIGHT = Limits(service=12, cluster=30)


def limits_of(seed):
    return LIMITS if seed % 2 else _TIGHT


class Sample(NamedTuple):
    index: int
    sequence: int
    times: tuple[int, ...]  # At which the catalog was so.
    held: dict  # By service.


class Histories:
    def __init__(self, world):
        self._world, self._random = world, world.random("history")
        self._limits = limits_of(world.seed)
        self._samples = []
        self._checked = {}  # By machine: its server, and the head that it had.

    def note_lost_store(self):
        self._samples.clear()

    def sample(self, machine, server):
        """When a commit is first shown."""
        world, latest = self._world, server.state.history_heads[HistoryHead.key].latest
        held = {name: _held(server.catalog, name) for name in world.service_names}
        if self._samples and (self._samples[-1].sequence, self._samples[-1].held) == (latest.sequence, held):
            return
        # The leader's next write can have begun in this very turn, and no earlier.
        is_timed = server.leads and not world.timeline.counts["clock jump"]
        times = (latest.time, machine.wall() - 1) if is_timed else (latest.time,)
        self._samples.append(Sample(server.state.index, latest.sequence, times, held))

    def check(self, machine, server):
        """All moments on a server that has just started. After that, the latest two and one other."""
        state = server.state
        head, samples = state.history_heads[HistoryHead.key], self._samples
        known_server, known = self._checked.get(machine.name, (None, None))
        self._checked[machine.name] = (server, (head, len(samples)))
        if server is known_server and known == (head, len(samples)):
            return
        samples = [each for each in samples if each.index <= state.index]
        if server is known_server and samples:
            samples = [*samples[-2:], self._random.choice(samples)]
        where = f"{machine.name} at index {state.index}"
        if state.history.weight > self._limits.cluster:
            self._world.timeline.fail("past", f"{where} keeps {state.history.weight} changes")
        for name in self._world.service_names:
            past = Past(state, server.catalog, ("default", name), machine.wall())
            for sample in samples:
                if fault := self._fault(past, head, sample, sample.held[name]):
                    self._world.timeline.fail("past", f"{where}: {name} at index {sample.index} {fault}")

    def _fault(self, past, head, sample, held):
        if past.lacks_any_after(sample.sequence):
            self._world.timeline.counts["history trimmed"] += 1
            return "is forgotten, far within the limits" if self._limits is LIMITS else ""
        answers = [past.changes_after(sample.sequence)]
        if sample.sequence > head.start.sequence:  # Or else its times are by a clock that was set back since.
            if sample.times[0] < past.begins:
                return "is kept, though the history is said to begin later"
            # A clock that jumps later on can show a time again, unless a change has that time.
            times = sample.times[:1] if self._world.timeline.counts["clock jump"] else sample.times
            answers += [past.changes_since(time + 1) for time in times]
        for changes in answers:
            told = sorted(
                (each.id, each.allocation_id, each.address, each.port, each.state, each.is_listed)
                for each in past.instances_before(changes)
            )
            if told != held:
                return f"had {held}, and the history says {told}"
        self._world.timeline.counts["history read"] += 1
        return ""


def _held(catalog, name):
    return sorted(
        (entry.id, entry.allocation_id, entry.address, entry.port, each.state, each.is_listed)
        for each in catalog.instances(("default", name), "all")
        for entry in [each.entry]
    )
