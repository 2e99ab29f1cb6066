"""The server's end of one node's connection."""

import asyncio
from collections.abc import Iterable
from functools import partial

import structlog
from msgspec.structs import replace

from muster.control.node_meta import accept_node_meta
from muster.model.allocation import Allocation
from muster.model.host import AgentProfile
from muster.model.outside import AgentReport
from muster.rpc.calls import Calls
from muster.rpc.link import Link
from muster.rpc.messages import (
    Assignments,
    CallMessage,
    Heartbeat,
    Message,
    MetaAcknowledgement,
    MetaReport,
    Reports,
    Watch,
    Watched,
    Welcome,
)
from muster.rpc.transport import LinkError
from muster.server.agents import Agents
from muster.server.answering import Answering
from muster.server.committer import Commit, Committer
from muster.server.intake import Intake
from muster.server.node_limits import (
    MAX_FOLLOWED,
    followed,
    require_modest_agent,
    require_modest_profile,
    require_modest_reports,
)
from muster.state.changes import Changes
from muster.store.council import Tenure

_FINISHED = -1
# A node gives up on a server after ten beats. In a large cluster, answers are most of an idle server's work.
_MOST_BEATS_PER_ANSWER = 4
_NODES_PER_SKIPPED_BEAT = 500

log = structlog.get_logger()


class Session:
    def __init__(
        self,
        agent: AgentProfile,
        link: Link,
        calls: Calls,
        committer: Committer,
        agents: Agents,
        intake: Intake,
        tenure: Tenure,
        answers: Answering,
    ) -> None:
        self.node_id = agent.id
        self._agent = agent
        self.link = link
        self.calls = calls
        self._committer = committer
        self._agents = agents
        self._intake = intake
        self._tenure = tenure
        self._beats_to_skip = 0
        self._follows_too_much = False
        self._state = committer.committed
        self._told: dict[str, int] = {}  # By allocation: the assignment's index, or _FINISHED.
        self.is_held = False  # It is given no orders until it is welcomed again.
        self.answers = answers

    def welcome(self, heartbeat_interval: int) -> None:
        cluster = self._state.cluster
        self.is_held = cluster.is_held
        own = [allocation.key for allocation in self._state.allocations.by("node", self.node_id)]
        self.link.send(
            Welcome(
                cluster_id=cluster.id,
                former_ids=cluster.former_ids,
                is_held=self.is_held,
                has_acls=cluster.has_acls,
                protocol=self.link.version,
                heartbeat_interval=heartbeat_interval,
                assignments=self._news(own),
            )
        )

    def handle(self, message: Message) -> None:
        """Raises LinkError or RefusedError."""
        if isinstance(message, Heartbeat):
            self._answer_beat()
        elif isinstance(message, Reports):
            require_modest_reports(message.reports, self.link.last_frame_bytes)
            self._intake.accept((self.node_id, self.link), message.reports)
        elif isinstance(message, MetaReport):
            require_modest_profile((message.meta, message.health))
            self._accept_meta(message)
        elif isinstance(message, AgentReport) and message.profile.id == self.node_id:
            require_modest_agent(message)
            # What an agent is changes only with a restart, and so is judged when it connects.
            report = replace(message, profile=self._agent)
            self._agents.accept(report, may_displace=not self._state.cluster.has_acls)
        elif isinstance(message, Watch):
            self._follow(message.queries)
        elif isinstance(message, CallMessage):
            self.calls.handle(message)
        else:
            raise LinkError(f"{self.link.peer} sent an unexpected {type(message).__name__}")

    def push_assignments(self, allocation_ids: Iterable[str]) -> None:
        news = self._news(allocation_ids)
        if news.unfinished or news.finished or news.removed:
            self.link.send(news)

    def is_behind_on(self, allocation: Allocation) -> bool:
        return self._told.get(allocation.key) != _stage(allocation)

    def _answer_beat(self) -> None:
        if self._beats_to_skip:
            self._beats_to_skip -= 1
        else:
            skips = min(len(self._state.nodes) // _NODES_PER_SKIPPED_BEAT, _MOST_BEATS_PER_ANSWER - 1)
            self._beats_to_skip = skips
            node = self._state.nodes.get(self.node_id)
            is_ineligible = node is not None and not node.is_eligible
            self.link.send(Heartbeat(skips, not self._tenure.is_certain, is_ineligible))
        self.answers.try_again()

    def _follow(self, queries: list[Watched]) -> None:
        """After the earlier reports, so that a template's first render has what was placed beside it."""
        if len(queries) > MAX_FOLLOWED and not self._follows_too_much:
            log.warning(
                "A node follows too much, and gets only some answers",
                node=self._agent.name,
                limit=MAX_FOLLOWED,
            )
        self._follows_too_much, kept = len(queries) > MAX_FOLLOWED, followed(queries)
        self._intake.hurry((self.node_id, self.link))
        barrier = self._committer.propose(lambda _state, _moment: Changes())
        barrier.add_done_callback(lambda _: self.answers.follow(kept))

    def _accept_meta(self, report: MetaReport) -> None:
        def acknowledge(done: asyncio.Future[Commit]) -> None:
            if done.exception() is None:
                self.link.send(MetaAcknowledgement(report.sequence))

        decision = partial(accept_node_meta, node_id=self.node_id, meta=report.meta, health=report.health)
        self._committer.propose(decision).add_done_callback(acknowledge)

    def _news(self, allocation_ids: Iterable[str]) -> Assignments:
        """What the node has not been told about these allocations."""
        unfinished: list[Allocation] = []
        finished, removed = [], []
        for allocation_id in () if self.is_held else allocation_ids:
            allocation = self._state.allocations.get(allocation_id)
            if allocation is None:
                if self._told.pop(allocation_id, None):
                    removed.append(allocation_id)
                continue
            stage = _stage(allocation)
            if self._told.get(allocation_id) != stage:
                self._told[allocation_id] = stage
                if allocation.is_finished:
                    finished.append(allocation_id)
                else:
                    unfinished.append(allocation)
        jobs = {each.assignment.version_key: self._state.assigned_job(each) for each in unfinished}
        return Assignments(
            position=(self._state.cluster.epoch, self._state.index),
            unfinished=[allocation.assignment for allocation in unfinished],
            jobs=list(jobs.values()),
            finished=finished,
            removed=removed,
        )


def _stage(allocation: Allocation) -> int:
    return _FINISHED if allocation.is_finished else allocation.assignment_index
