"""Each recipe on real Nomad and on Muster, as a table."""

import multiprocessing
import signal
import sys
import time
from contextlib import ExitStack
from dataclasses import astuple

from muster import __version__
from tests.chaos.recipes import RECIPES
from tests.chaos.site import MusterWard, open_site
from tests.harness.patient import Ward
from tests.harness.programs import NOMAD_VERSION, require, require_nomad

WATCH_SECONDS = 60
_STARTS_AT_ONCE = 6
_KINDS = (Ward, MusterWard)
_may_start = _all_started = None


def peers_table(folder):
    require_nomad()
    for program in ("busybox", "nft", "ip"):
        require(program)
    outcomes = _run_all(folder)
    heads = ("Listed, no process", "Running, not listed", "Healthy tasks killed", "True after")
    lines = [
        f"Each cell is Nomad {NOMAD_VERSION} / Muster {__version__}.\n",
        f"| Fault | {' | '.join(heads)} |",
        "|---|---|---|---|---|",
    ]
    for number, recipe in enumerate(RECIPES):
        sides = [_cells(outcomes[kind, number]) for kind in _KINDS]
        cells = (" / ".join(both) for both in zip(*sides, strict=True))
        lines.append(f"| {recipe.title} | {' | '.join(cells)} |")
    return "\n".join(lines)


def _cells(outcome):
    *counts, seconds = astuple(outcome)
    return [*map(str, counts), f"not within {WATCH_SECONDS} s" if seconds is None else f"{seconds:.1f} s"]


def _run_all(folder):
    """At once, so both sides meet the same load. Each is a process that cleans up when the pool ends it."""
    work = [(kind, number, folder) for number in range(len(RECIPES)) for kind in _KINDS]
    print(f"Running {len(work)} clusters, for about three minutes", flush=True)
    gates = multiprocessing.Semaphore(_STARTS_AT_ONCE), multiprocessing.Barrier(len(work))
    with multiprocessing.Pool(len(work), _join, gates) as pool:
        return dict(pool.imap_unordered(_run_one, work))  # The first failure ends them all.


def _join(*gates):
    global _may_start, _all_started
    _may_start, _all_started = gates
    signal.signal(signal.SIGINT, lambda *_: None)  # The agents would inherit SIG_IGN.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())


def _run_one(work):
    kind, number, folder = work
    recipe = RECIPES[number]
    own_folder = folder / f"{kind.__name__}-{recipe.plant.__name__}"
    with ExitStack() as stack:
        with _may_start:
            site = stack.enter_context(open_site(kind, own_folder, recipe.group))
        _all_started.wait()  # No cluster's start is in another's times.
        time.sleep(2 + number)  # Nor do all servers restart at once.
        recipe.plant(site)
        return (kind, number), site.watch(WATCH_SECONDS)
