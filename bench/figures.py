"""Takes figures, and prints them."""

import statistics
import time
from pathlib import Path

import psutil


def seconds(work, *arguments):
    begun = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - begun


def in_turns(one_round, sides, rounds, *, warms_up=False):
    """Each side's median. They take turns, so that a change in the machine's speed falls on all."""
    figures = [[one_round(side) for side in sides] for _ in range(warms_up + rounds)]
    return [statistics.median(each) for each in zip(*figures[warms_up:], strict=True)]


def cpu_seconds(agent):
    return sum(psutil.Process(agent.process.pid).cpu_times()[:2])


def peak_mb(agent):
    status = Path(f"/proc/{agent.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def table(head, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])
