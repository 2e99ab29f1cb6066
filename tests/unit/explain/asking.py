"""Explanations of a world in memory."""

from muster.acl.permissions import EVERYTHING
from muster.explain.overview import Overview
from muster.explain.why import explain


def caught_up(overview):
    for _ in overview.catch_up():
        pass
    return overview


def explained(overview, key, may=EVERYTHING):
    steps = explain(overview, key, may)
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def why(world, name="web", namespace="default", may=EVERYTHING):
    return explained(caught_up(Overview(world.shown, world.catalog)), (namespace, name), may)


def following(world):
    """An overview that is told of each of the world's commits."""
    overview, decide = Overview(world.shown, world.catalog), world.decide

    def decide_and_tell(decision, **arguments):
        changes = decide(decision, **arguments)
        overview.notice([changes])
        return changes

    world.decide = decide_and_tell
    return overview
