"""A set of strings that is kept in order."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from operator import itemgetter

RUN_LENGTH = 512


class SortedKeys:
    """Held in short runs, so that adding or removing one moves few others."""

    def __init__(self) -> None:
        self._runs: list[list[str]] = []  # None is empty.

    def add(self, key: str) -> None:
        """It must not be there yet."""
        if not self._runs:
            self._runs.append([key])
            return
        number = self._run_of(key)
        run = self._runs[number]
        insort(run, key)
        if len(run) > 2 * RUN_LENGTH:
            self._runs[number : number + 1] = [run[:RUN_LENGTH], run[RUN_LENGTH:]]

    def remove(self, key: str) -> None:
        """It must be there."""
        number = self._run_of(key)
        run = self._runs[number]
        del run[bisect_left(run, key)]
        if not run:
            del self._runs[number]

    def under(self, prefix: str) -> Iterator[str]:
        for number in range(self._run_of(prefix), len(self._runs)):
            run = self._runs[number]
            end = _end_of(prefix, run)
            yield from run[bisect_left(run, prefix) : end]
            if end < len(run):
                return

    def first_from(self, start: str) -> str | None:
        number = self._run_of(start)
        for run in self._runs[number : number + 2]:
            if (position := bisect_left(run, start)) < len(run):
                return run[position]
        return None

    def first_past(self, prefix: str) -> str | None:
        """The first key after all those that start with `prefix`."""
        number = max(bisect_right(self._runs, prefix, key=lambda run: run[0][: len(prefix)]) - 1, 0)
        for run in self._runs[number : number + 2]:
            if (position := _end_of(prefix, run)) < len(run):
                return run[position]
        return None

    def _run_of(self, key: str) -> int:
        return max(bisect_right(self._runs, key, key=itemgetter(0)) - 1, 0)


def _end_of(prefix: str, run: list[str]) -> int:
    return bisect_right(run, prefix, key=lambda key: key[: len(prefix)])
