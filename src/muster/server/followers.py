"""The leader's end of the other servers' connections."""

from contextlib import nullcontext

from muster.model.outside import AgentReport
from muster.rpc.calls import Handler, calls_over
from muster.rpc.link import Link
from muster.rpc.messages import CallMessage, Heartbeat, PeerHello, Refusal
from muster.rpc.transport import LinkError
from muster.server.agents import Agents
from muster.store.council import Council


class Followers:
    def __init__(self, agents: Agents, council: Council) -> None:
        self._agents, self._council = agents, council
        self._links: dict[str, Link] = {}  # By name.

    async def serve(self, link: Link, hello: PeerHello, handler: Handler) -> None:
        """It has proved that it is a server. Raises LinkError when the connection is over."""
        name, agent_id = hello.peer.name, hello.agent.profile.id if hello.agent else None
        if objection := next(filter(None, map(hello.peer.disagreement, self._council.members)), ""):
            link.send(Refusal(reason=objection))
            raise LinkError(objection)
        if former := self._links.get(name):
            former.close()
        self._links[name] = link
        link.send(Heartbeat())
        if hello.agent:
            self._agents.accept(hello.agent, is_first=True)
        try:
            async with calls_over(link, handler, f'server "{name}"') as calls:
                with self._agents.telling(agent_id, link.send) if agent_id else nullcontext():
                    while self._links.get(name) is link:
                        message = await link.receive()
                        if isinstance(message, Heartbeat):
                            link.send(message)
                        elif isinstance(message, CallMessage):
                            calls.handle(message)
                        elif isinstance(message, AgentReport) and message.profile.id == agent_id:
                            self._agents.accept(message)
                        else:
                            raise LinkError(f"{link.peer} sent an unexpected {type(message).__name__}")
        finally:
            if self._links.get(name) is link:
                del self._links[name]
