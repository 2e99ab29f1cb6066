"""What somebody who only inquires gets from the rpc port."""

import asyncio
from types import SimpleNamespace

import pytest

from muster.rpc.messages import Inquiry
from muster.server.reception import Reception


async def at_once(*_):
    pass


@pytest.mark.parametrize(
    ("is_closed", "certified", "is_told"), [(False, "", True), (True, "", False), (True, "client", True)]
)
def test_a_stranger_is_not_told_of_the_store_and_cannot_ask_for_ever(is_closed, certified, is_told):
    async def inquire():
        return Inquiry()

    sent = []
    link = SimpleNamespace(
        receive=inquire, send=sent.append, limit_frames=lambda _: None, certified=certified
    )
    council = SimpleNamespace(own=SimpleNamespace(name="a"), leader=None, trouble="etcd at 192.0.2.1 is down")
    reception = Reception(council, None, lambda: None, SimpleNamespace(until=at_once), 0, lambda: is_closed)
    asyncio.run(reception.serve(link, None))
    assert len(sent) == 300
    assert all(each.trouble and ("192.0.2.1" in each.trouble) == is_told for each in sent)
