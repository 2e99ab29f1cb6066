"""How long a fuzzer runs, and the ways to damage an input that all of them share."""

import os
import tracemalloc
from contextlib import contextmanager

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st

_SEED = os.environ.get("FUZZ_SEED")  # `make fuzz` sets it.
_LONG_RUN_FACTOR = 25

RANDOMS = st.randoms(use_true_random=True)  # Seeded too. For choices that are too many to draw one by one.


def fuzz(examples):
    """`examples` is the number for `make test`."""
    if _SEED:
        examples = int(os.environ.get("FUZZ_EXAMPLES") or examples * _LONG_RUN_FACTOR)
    chosen = settings(max_examples=examples, derandomize=False, suppress_health_check=list(HealthCheck))
    return lambda test: seed(int(_SEED or 0))(chosen(test))


def soup(fragments, most=12):
    return st.lists(st.sampled_from(fragments), max_size=most).map("".join)


@st.composite
def damaged(draw, samples, insertions):
    """A sample, text or bytes, with a few stretches replaced, repeated or taken from another sample."""
    whole = draw(st.sampled_from(samples))
    random = draw(RANDOMS)
    for _ in range(draw(st.integers(1, 3))):
        start = random.randint(0, len(whole))
        end = start + random.choice((0, 0, 1, 2, 8))
        match random.randrange(8):
            case 0:
                new = whole[start : end + 1] * random.choice((2, 60, 1100))
            case 1:
                other = random.choice(samples)
                new = other[random.randint(0, len(other)) :][: random.randrange(40)]
            case 2:
                new = draw(insertions)[:8] * random.choice((60, 1100))  # Beyond limits, and Python's stack.
            case _:
                new = draw(insertions)
        whole = whole[:start] + new + whole[end:]
    return whole


def places_in(document):
    """Each container in a JSON document, with each of its keys."""
    for key, item in document.items() if isinstance(document, dict) else enumerate(document):
        yield document, key
        if isinstance(item, dict | list):
            yield from places_in(item)


@contextmanager
def allocating_at_most(limit, culprit):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] <= limit, culprit
    finally:
        tracemalloc.stop()
