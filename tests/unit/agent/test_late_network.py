"""An agent that starts before its machine's default route."""

import asyncio
from types import SimpleNamespace

import pytest

from muster.agent import late_network

NODE = SimpleNamespace(client=SimpleNamespace(network_interface=""), server=None)
FOUR, SIX, BOTH = {"IPv4": "eth0"}, {"IPv6": "eth0"}, {"IPv4": "eth0", "IPv6": "eth0"}


@pytest.fixture
def start(tmp_path, monkeypatch):
    def routes_at_start(*stages):
        """Each pause brings the next stage."""
        left = list(stages)

        async def pause(_):
            left.pop(0)

        monkeypatch.setattr(late_network, "sleep", pause)
        monkeypatch.setattr(late_network, "default_routes", lambda: left[0])
        assert asyncio.run(late_network.wait_for_network(NODE, tmp_path, asyncio.Event()))
        return left[0]

    return routes_at_start


@pytest.mark.parametrize(("had", "starts_with"), [({}, {}), (SIX, SIX), (FOUR, BOTH), (BOTH, BOTH)])
def test_it_waits_for_the_route_that_it_went_by_and_for_no_other(start, had, starts_with):
    start(had)
    assert start({}, SIX, BOTH) == starts_with


def test_a_mark_that_was_emptied_still_counts_and_one_that_was_deleted_does_not(start, tmp_path):
    (mark := tmp_path / "had-default-route").touch()
    assert start({}, FOUR) == FOUR
    mark.unlink()
    assert start({}, FOUR) == {}
