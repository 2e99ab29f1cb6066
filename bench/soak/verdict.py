"""The rule. The first third of the samples is warm-up, and the last third must be no larger than the second.

Each third counts by its median, so that one sample which caught something in flight decides nothing.
"""

from statistics import median_low

FEWEST_SAMPLES = 15  # The small bounds take five laps to fill.
# By how much a median may rise: what a sound cluster varies by. It does not grow with the run's length.
ALLOWED = {
    "memory kB": 512,
    "blocks": 300,  # Of Python's heap: about one for each object.
    "entries": 100,  # In all dicts, lists, sets and deques.
    "in cycles": 100,  # What a lap left to the full collection. aiohttp leaves 80 for a refused check.
    "descriptors": 0,
    "threads": 2,  # A pool adds one whenever all are busy, up to its bound.
    "tasks": 0,
    "store kB": 32,
    "store rows": 10,
    "files": 0,
}


def medians(samples, key):
    """Of the second and the last third."""
    third = len(samples) // 3
    values = [each.get(key, 0) for each in samples]
    return median_low(values[-2 * third : -third]), median_low(values[-third:])


def rise(samples, key):
    middle, last = medians(samples, key)
    return last - middle


def leaks(samples):
    return [key for key in samples[-1] if rise(samples, key) > ALLOWED[key[1]]]


def table(samples):
    lines = ["| Whose | What | First lap | Second third | Last third | Rise | Allowed | |", "|---" * 8 + "|"]
    leaking = leaks(samples)
    for key in samples[-1]:
        cells = (*key, samples[0][key], *medians(samples, key), f"{rise(samples, key):+}", ALLOWED[key[1]])
        lines.append(f"| {' | '.join(map(str, cells))} | {'GROWS' if key in leaking else 'flat'} |")
    return "\n".join(lines)


def growing_types(samples, most=15):
    rises = sorted(((rise(samples, key), *key) for key in samples[-1]), reverse=True)
    return "\n".join(f"{gain:+} {kind} on {whose}" for gain, whose, kind in rises[:most] if gain > 0)
