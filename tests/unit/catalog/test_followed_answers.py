"""Through random histories, a node that follows a query always has its present answer."""

from types import SimpleNamespace

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from muster.model import query
from muster.model.access import Workload
from muster.model.host import Host
from muster.model.mesh_query import UpstreamQuery
from muster.model.mirror import Mirrored
from muster.server.answering import Answering, tell_audience
from muster.server.audience import Audience
from muster.state.answers import answer, triggers_in
from muster.state.changes import Changes
from muster.state.mesh_answers import answer_upstream
from tests.unit.catalog.consul_histories import CHECKS, HOST_NAMES, OFFERS, ConsulHistories
from tests.unit.catalog.histories import PICK

pytestmark = pytest.mark.lengthy

READER = Workload(namespace="default", job_id="job", group="group", task="task")
QUERIES = [
    *(query.HostQuery(name) for name in ("N1", "n2", "far")),
    query.HostQuery("far", aliased_service="a"),
    *(query.NodeQuery(name, "") for name in ("N1", "n2", "far")),
    *(query.NodeQuery("", agent) for agent in ("n1", "n2", "server")),
    *(query.AddressQuery(address) for address in ("192.0.2.1", "192.0.2.9")),
    *(query.ServiceQuery("web", "", ("any",), way) for way in ("service", "connect")),
    *(query.ConsulNamesQuery(way) for way in ("service", "connect")),
    UpstreamQuery("web"),
    query.HostsQuery(),
    query.MembersQuery("web"),
    query.NamesQuery(),
    query.ServicesQuery(),
]


class Followed(ConsulHistories):
    audience = None
    # These hold only without a real Consul, and have their own test.
    no_id_is_listed_twice_on_a_node = an_index_advances_exactly_when_its_answer_changes = None

    def __init__(self):
        super().__init__()
        self.audience, self.told = Audience(), {}
        link = SimpleNamespace(backlog=0, send=lambda message: self.told.update(message.answers))
        answering = Answering(link, SimpleNamespace(committed=self.world.shown), self, self.audience)
        answering.follow([(READER, each) for each in QUERIES])

    def answer(self, reader, asked, _worked_out=None):
        if isinstance(asked, UpstreamQuery):
            return answer_upstream(self.world.catalog, asked), 0
        return answer(self.world.shown, self.world.catalog, reader.namespace, asked), 0

    @precondition(lambda self: len(self.world.state.allocations))
    @rule(number=PICK)
    def a_template_restarts_a_task(self, number):
        self.world.report(self.pick(number), withdrawal="restart", restarts_for_template=True)

    @rule(name=HOST_NAMES, offer=st.none() | OFFERS, checks=st.lists(CHECKS, max_size=1), stays=st.booleans())
    def a_real_consul_changes(self, name, offer, checks, stays):
        host = Host(name=name, id="", address="192.0.2.8", create_index=0, modify_index=0)
        record = Mirrored(host=host, offer=offer, checks=tuple(checks))
        if stays:
            self.world.decide(lambda _state, _moment: Changes([record]))
        elif record.key in self.world.state.mirrored:
            self.world.decide(lambda _state, _moment: Changes(delete=[record]))

    def after_commit(self):
        if self.audience:
            world = self.world
            tell_audience(self.audience, triggers_in(world.last_commit, world.shown, world.catalog))
            for each in QUERIES:
                assert self.told[READER, each] == self.answer(READER, each)[0], each


def test_an_instance_that_only_templates_see_follows_its_host():
    history = Followed()
    history.a_job_of_the_mesh_comes_up("a", "web", None)
    history.a_template_restarts_a_task(0)
    history.agent_is_renamed("n1", "far")
    history.agent_is_renamed("n2", "further")
    (entry,) = history.told[READER, query.ServiceQuery("web", "", ("any",))]
    assert entry.place.name in ("far", "further")


TestFollowed = Followed.TestCase
TestFollowed.settings = settings(max_examples=40, stateful_step_count=60)
