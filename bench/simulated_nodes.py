"""Many nodes in one process. Each has a real connection, and reports what it is assigned as running.

Usage: python -m bench.simulated_nodes HOST:PORT COUNT [CPU_AND_MEMORY_OF_EACH]
SIGUSR1 makes them hold their reports back, and SIGUSR2 lets them go.
A connection that ends is an error, unless SIGHUP has announced a restart of the server.
Standard input is a pipe, and they end with it. Each line names a job. One of its instances is then
withdrawn, or else that one comes back, and the time of the report is printed, by the monotonic clock.
After the line "follow", each follows two queries.
"""

import asyncio
import gc
import itertools
import random
import signal
import sys
import time
import uuid

import uvloop
from msgspec.structs import replace

from muster.host.file_limit import raise_file_limit
from muster.host.runtime import jittered, sleep
from muster.model.access import OwnAgent
from muster.model.host import AgentProfile
from muster.model.node import Capacity, NodeProfile
from muster.model.outside import AgentReport
from muster.model.query import KeyQuery, NodeQuery
from muster.model.report import Report, TaskEvent, TaskReport
from muster.node.search import LONGEST_RETRY
from muster.rpc.dialling import dial
from muster.rpc.link import Link
from muster.rpc.messages import Assignments, Heartbeat, Hello, Reports, Watch, Welcome
from muster.rpc.transport import LinkError

CONNECTING_AT_ONCE = 100
FOLLOW = "follow"
ROOM = 500  # For 25 of the benchmark's allocations.


def hello(number, room=ROOM):
    node_id, name = str(uuid.uuid4()), f"node-{number}"
    address = f"127.1.{number // 250}.{number % 250 + 1}"
    profile = NodeProfile(
        id=node_id,
        name=name,
        datacenter="dc1",
        region="global",
        address=address,
        home=name,
        capacity=Capacity(cpu=room, memory_mb=room, disk_mb=100_000),
        drivers=("raw_exec",),
        attributes={"kernel.name": "linux", "unique.hostname": name},
    )
    agent = AgentProfile(id=node_id, name=name, address=address, is_node=True, is_server=False, version="0")
    return Hello(
        profile=profile,
        secret="secret",
        incarnation=1,
        cluster_id="",
        position=(0, 0),
        reports=[],
        agent=AgentReport(profile=agent, incarnation=1, sequence=1),
    )


def reports_for(news, sequence):
    now = time.time_ns()
    events = (
        TaskEvent(type="Received", time=now, message="Task received by client"),
        TaskEvent(type="Started", time=now, message="Task started by client"),
    )
    jobs = {job.version_key: job for job in news.jobs}
    return [
        Report(
            allocation_id=each.id,
            incarnation=1,
            sequence=next(sequence),
            job_index=each.job_index,
            status="complete" if each.stop else "running",
            tasks={
                task.name: TaskReport(state="dead" if each.stop else "running", started_at=now, events=events)
                for task in jobs[each.version_key].group(each.group).tasks
            },
        )
        for each in news.unfinished
    ]


class Node:
    is_holding_back = False
    expects_restart = False

    def __init__(self, greeting):
        self._hello = greeting
        self._link = None
        self._sequence = itertools.count(1)
        self._unreported = []
        self._reports = {}  # By allocation.
        self.allocation_of = {}  # One for each job.

    async def run(self, server, door):
        while True:
            try:
                await self._converse(server, door)
            except LinkError:
                if not self.expects_restart:
                    raise
            await sleep(jittered(LONGEST_RETRY, random))

    def withdraw_or_return(self, job_id):
        report = self._reports[self.allocation_of[job_id]]
        tasks = {
            name: replace(task, withdrawal="" if task.withdrawal else "restart")
            for name, task in report.tasks.items()
        }
        self._note([replace(report, sequence=next(self._sequence), tasks=tasks)])

    def follow(self):
        """As for a template that lists its own node's services, and reads a key."""
        queries = (NodeQuery("", self._hello.profile.id), KeyQuery("settings", waits=False))
        self._link.send(Watch([(OwnAgent(), each) for each in queries]))

    async def _converse(self, server, door):
        async with door:
            self._link = link = Link(await dial(server))
            link.send(replace(self._hello, reports=list(self._reports.values())))
            welcome = await link.receive()
        assert isinstance(welcome, Welcome), welcome
        self._hello = replace(self._hello, cluster_id=welcome.cluster_id)
        beating = asyncio.create_task(self._beat(welcome.heartbeat_interval / 1e9))
        try:
            while True:
                if isinstance(message := await link.receive(), Assignments):
                    self.allocation_of |= {each.job_id: each.id for each in message.unfinished}
                    self._note(reports_for(message, self._sequence))
        finally:
            beating.cancel()
            link.close()

    async def _beat(self, interval):
        """At a phase of its own, which it keeps even if this process is held up, as separate machines do."""
        phase = random.random() * interval
        while True:
            await asyncio.sleep((phase - time.monotonic()) % interval + 0.002)  # Timers may be early.
            self._link.send(Heartbeat())
            self._report()

    def _note(self, reports):
        self._reports |= {each.allocation_id: each for each in reports}
        self._unreported += reports
        self._report()

    def _report(self):
        if self._unreported and not self.is_holding_back:
            self._link.send(Reports(self._unreported))
            self._unreported = []


def make_change(nodes):
    if not (job_id := sys.stdin.readline().strip()):
        sys.exit()
    if job_id == FOLLOW:
        for node in nodes:
            node.follow()
        return
    node = next(each for each in nodes if job_id in each.allocation_of)
    begun = time.monotonic()
    node.withdraw_or_return(job_id)
    print(begun, flush=True)


async def main(server, count, room=ROOM):
    loop, nodes = asyncio.get_running_loop(), [Node(hello(number, room)) for number in range(count)]
    for number, holds in ((signal.SIGUSR1, True), (signal.SIGUSR2, False)):
        loop.add_signal_handler(number, setattr, Node, "is_holding_back", holds)
    loop.add_signal_handler(signal.SIGHUP, setattr, Node, "expects_restart", True)
    loop.add_reader(sys.stdin, make_change, nodes)
    door = asyncio.Semaphore(CONNECTING_AT_ONCE)
    await asyncio.gather(*(node.run(server, door) for node in nodes))


if __name__ == "__main__":
    raise_file_limit()
    gc.disable()  # It shares the machine with what is measured.
    uvloop.run(main(sys.argv[1], *map(int, sys.argv[2:])))
