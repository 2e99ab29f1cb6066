"""How long something has taken, each time since the agent started. To note one costs a few additions."""

from bisect import bisect_left

from muster.text.duration import MILLISECOND

BOUNDS = tuple(each * MILLISECOND for each in (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10000, 60000))


class Timings:
    """In nanoseconds."""

    def __init__(self) -> None:
        self.buckets = [0] * (len(BOUNDS) + 1)  # Each has those up to its bound, and the last has the rest.
        self.count = self.sum = self.sum_of_squares = self.shortest = self.longest = 0

    def note(self, duration: int) -> None:
        self.buckets[bisect_left(BOUNDS, duration)] += 1
        self.shortest = min(self.shortest, duration) if self.count else duration
        self.longest = max(self.longest, duration)
        self.count += 1
        self.sum += duration
        self.sum_of_squares += duration * duration
