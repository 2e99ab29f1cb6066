"""The headline table: the same work on real Nomad or Consul, and on Muster, in one run."""

from itertools import count
from typing import NamedTuple

from bench import contenders, placements, reads, watchers, work
from bench.figures import in_turns, table
from tests.harness.programs import NOMAD_VERSION


class Row(NamedTuple):
    work: str
    unit: str
    factor: float | None = None  # How many times better than the peer Muster should be.
    most: float | None = None  # Or the figure that it should stay under.


SUBMIT = Row("Submit to a task that answers", "ms", 5)
STOP = Row("Stop to unlisted", "ms", 2)
CRASH = Row("Crash to unlisted", "ms", 4)
START = Row(f"Start {work.MANY} tasks", "ms", 20)
EACH_TASK = Row("Memory for each task", "MB", 100)
IDLE = Row("Memory of an idle agent", "MB", 1.3)
READS = Row(f"Reads of a {reads.INSTANCES}-instance service", "/s", 4)
WAKE = Row(f"Wake {watchers.WATCHERS:,} parked watchers", "ms", 2)
PLACEMENTS = Row("Durable placements", "/s", 25)
HEALTH = Row("Consul's health reads", "/s", 10)
DNS = {kind: Row(f"DNS answers, {kind}", "/s", 8) for kind in ("A", "SRV")}
_CLI_LIMIT_MS = 150


def _beside_nomad(folder):
    """By row: the peer's figure, and Muster's."""
    with contenders.nomad(folder / "nomad") as nomad, contenders.muster(folder / "muster") as muster:
        sides = (nomad, muster)
        # First, while the agents' memory is fresh.
        started_ms, each_mb, idle_mb = zip(*map(work.start_many, sides), strict=True)
        figures = {
            SUBMIT: work.submit_to_answer(sides),
            STOP: work.stop_to_unlisted(sides),
            CRASH: work.crash_to_unlisted(sides),
            START: started_ms,
            EACH_TASK: each_mb,
            IDLE: idle_mb,
        }
        commands = work.cli_commands(sides)
        with work.running_on(sides, reads.many_instances()):
            figures[READS] = reads.http_rates([each.api for each in sides], reads.SERVICE)
            figures[WAKE] = watchers.wake_all(sides)
    folders = (folder / f"five-{number}" for number in count())
    figures[PLACEMENTS] = in_turns(
        lambda start: placements.rate_on_five(start, next(folders)),
        (placements.five_of_nomad, placements.five_of_muster),
        placements.ROUNDS,
    )
    return figures | {Row(f"CLI: `{name}`", "ms", most=_CLI_LIMIT_MS): ms for name, ms in commands.items()}


def _beside_consul(folder):
    with contenders.consul(folder / "consul") as consul, contenders.muster(folder / "as-consul") as muster:
        sides = (consul, muster)
        for contender in sides:
            reads.register_outside(contender)
        figures = {HEALTH: reads.http_rates([each.consul for each in sides], reads.HEALTH)}
        return figures | {row: reads.dns_rates(sides, kind) for kind, row in DNS.items()}


def _shown(value, unit):
    return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + (unit if unit == "/s" else f" {unit}")


def _cells(row, theirs, ours):
    better, worse = (ours, theirs) if row.unit == "/s" else (theirs, ours)
    ratio = better / worse if worse > 0 else float("inf")
    if row.factor:
        target, is_met = f"{row.factor}x", ratio >= row.factor
    else:
        target, is_met = f"under {_shown(row.most, row.unit)}", ours < row.most
    shown_ratio = f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.1f}x"
    verdict = f"{target}: {'met' if is_met else 'MISSED'}"
    return row.work, _shown(theirs, row.unit), _shown(ours, row.unit), shown_ratio, verdict


def peers_table(folder):
    folder.mkdir()
    figures = _beside_nomad(folder) | _beside_consul(folder)
    head = ("Work", f"Nomad {NOMAD_VERSION} or Consul", "Muster", "Ratio", "Target")
    return table(head, [_cells(row, *pair) for row, pair in figures.items()])
