"""The leader holds the servers' entries in the catalog to who is in the council."""

from contextlib import suppress
from functools import partial

import structlog

from muster.control.liveness import TICK
from muster.control.servers import Attendance
from muster.host.runtime import Runtime, sleep
from muster.model.host import Host
from muster.server.agents import Agents
from muster.server.committer import Committer
from muster.store.council import Council, Tenure
from muster.store.store import StoreError

log = structlog.get_logger()


async def call_the_roll(
    committer: Committer, agents: Agents, council: Council, tenure: Tenure, runtime: Runtime
) -> None:
    """Runs until it is cancelled."""
    attendance = Attendance()
    while True:
        start = runtime.steady()
        await sleep(TICK)
        if committer.failure or council.trouble or not tenure.is_certain:
            attendance.start_afresh()
            continue
        for peer in council.members:
            agents.reinstate(peer.name)
        review = partial(attendance.review, members=council.members, elapsed=runtime.steady() - start)
        with suppress(StoreError):
            for host in (await committer.propose(review)).changes.written(Host):
                if host.failed_at:
                    log.warning("A server has failed", server=host.name)
                else:
                    log.info("A server is back", server=host.name)
