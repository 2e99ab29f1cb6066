"""The census as it will be once one pass is applied. The census itself stays as it is."""

from collections import Counter, defaultdict

from muster.model.allocation import Allocation
from muster.model.assignment import Assignment
from muster.scheduler.placement.filters import by_value
from muster.scheduler.placement.tally import Tally
from muster.state.census import Scope, scopes_of
from muster.state.node_sets import Column, NodeSet, without
from muster.state.room import Room
from muster.state.state import State


class Outlook:
    def __init__(self, state: State) -> None:
        self.state = state
        self.census = state.census
        self.stamp = self.census.changes.stamp
        self.touched: NodeSet = 0  # Where it differs from the census.
        self._rooms: dict[int, Room] = {}
        self._copies: dict[Scope, Column] = {}
        self._tallies = defaultdict[Scope, dict[str, Tally]](dict)
        self._fullness: Column | None = None
        # By node and allocation: 1 for one that was taken, and -1 for one that was released.
        self._moves = defaultdict[str, dict[str, tuple[Assignment, int]]](dict)

    def room(self, number: int) -> Room:
        """Only to be read."""
        return self._rooms.get(number) or self.census.rooms[number]

    def copies(self, scope: Scope) -> Column:
        if scope not in self._copies:
            counted = self.census.copies.get(scope)
            self._copies[scope] = counted.copy() if counted else Column()
        return self._copies[scope]

    def tally(self, scope: Scope, target: str) -> Tally:
        tallies = self._tallies[scope]
        if target not in tallies:
            tallies[target] = Tally(by_value(self.census, target), self.copies(scope))
        return tallies[target]

    def fullness(self) -> Column:
        if self._fullness is None:
            self._fullness = self.census.gauges().fullness.copy()
            for number, room in self._rooms.items():
                self._fullness.change(room.bit, self.census.rooms[number].fullness(), room.fullness())
        return self._fullness

    def live_on(self, node_id: str) -> list[Allocation]:
        """Those in the state that were not released."""
        moves = self._moves.get(node_id, ())
        present = self.state.allocations.by("node", node_id)
        return [each for each in present if each.is_live and each.assignment.id not in moves]

    def move(self, allocation: Allocation, step: int) -> Room:
        assignment, moves = allocation.assignment, self._moves[allocation.node_id]
        number = self.census.numbers[allocation.node_id]
        room = self._rooms.get(number) or self._touch(number)
        undone = moves.pop(assignment.id, None)
        if undone is None:
            moves[assignment.id] = (assignment, step)
        if undone or step < 0:
            room.close(assignment, -step)
        if self._fullness is None:
            room.hold(assignment, step)
        else:
            before = room.fullness()
            room.hold(assignment, step)
            self._fullness.change(room.bit, before, room.fullness())
        for scope in scopes_of(assignment):
            self.copies(scope).count(room.bit, step)
            if scope in self._tallies:
                for tally in self._tallies[scope].values():
                    tally.add(number, step)
        return room

    def catch_up(self) -> None:
        """With what others have changed in the middle of a pass, as happens in a dry run."""
        census, changed = self.census, self.census.changes.since(self.stamp)
        self.stamp = census.changes.stamp
        self._tallies.clear()
        for number in changed:
            bit = census.rooms[number].bit
            self._rooms.pop(number, None)
            self.touched = without(self.touched, bit)
            moved = self._replay(number)
            for scope, column in self._copies.items():
                counted = census.copies[scope].total(bit) if scope in census.copies else 0
                column.change(bit, column.total(bit), counted + moved[scope])
            if self._fullness is not None:
                self._fullness.change(bit, self._fullness.total(bit), self.room(number).fullness())

    def _touch(self, number: int) -> Room:
        room = self._rooms[number] = self.census.rooms[number].copy()
        self.touched |= room.bit
        return room

    def _replay(self, number: int) -> Counter[Scope]:
        """Repeats the node's moves on its room as it is now, and returns what they add up to."""
        moves, moved = self._moves.get(self.census.rooms[number].profile.id, {}), Counter[Scope]()
        for key, (assignment, step) in list(moves.items()):
            current = self.state.allocations.get(key)
            if step < 0 and not (current and current.is_live):
                del moves[key]
                continue
            room = self._rooms.get(number) or self._touch(number)
            room.hold(assignment, step)
            if step < 0:
                room.close(assignment, 1)
            moved.update(dict.fromkeys(scopes_of(assignment), step))
        return moved
