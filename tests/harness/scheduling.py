"""Which tests share a worker of `pytest --dist loadgroup`, and which start first."""

import pytest

# Each of these has one worker. Several of their tests at once would take the processor from all others.
_GREEDY = (
    "tests/sim/",
    "tests/fuzz/",
    "tests/compat/doctor/test_healthy_states.py",
    "tests/compat/test_no_lost_requests.py",
)
# The doctor's tests are the longest and mostly wait, which leaves the processor to those.
_FIRST = (*_GREEDY, "tests/compat/doctor/")


def arrange(items):
    items.sort(key=_rank)
    for item in items:
        if group := _group_of(item):
            item.add_marker(pytest.mark.xdist_group(group))


def _rank(item):
    return next((rank for rank, path in enumerate(_FIRST) if item.nodeid.startswith(path)), len(_FIRST))


def _group_of(item):
    file = item.nodeid.partition("::")[0]
    if file.startswith(_GREEDY):
        return next(filter(file.startswith, _GREEDY))
    # Unit tests are too short to be handed out one by one.
    return file if file.startswith("tests/unit/") or _shares_a_fixture(item) else None


def _shares_a_fixture(item):
    """Each worker that gets such a test starts the fixture's agents once more."""
    definitions = item._fixtureinfo.name2fixturedefs.values()
    return any(each[-1].scope in ("module", "package") for each in definitions)
