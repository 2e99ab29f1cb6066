"""Which commits make a server work out a node's answers again."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from muster.control.keys import remove_key
from muster.host.runtime import SystemRuntime
from muster.model.access import Bearer, OwnAgent
from muster.model.acl_policy import AclPolicy
from muster.model.cluster import Restore
from muster.model.entry import Offer
from muster.model.host import Host
from muster.model.identity_query import IdentityQuery
from muster.model.intention import Intention
from muster.model.mesh_query import CallersQuery
from muster.model.outside import OutsideService
from muster.model.query import AddressQuery, ConsulNamesQuery, HostQuery, KeyQuery, NamesQuery
from muster.model.secret_query import NO_TASK, StandingQuery, Withheld
from muster.model.token import ANONYMOUS_ACCESSOR, ANONYMOUS_SECRET, Token, digest_of
from muster.server import node_limits
from muster.server.answering import MAX_BACKLOG_BYTES, Answering, tell_audience
from muster.server.audience import Audience
from muster.server.authority import Authority
from muster.server.disclosure import Disclosure
from muster.state.answers import triggers_in
from muster.state.changes import Changes
from tests.unit.server.signer import Signer

STAMPS = {"create_index": 1, "modify_index": 1}


def token(secret, accessor="", **fields):
    return Token(
        accessor_id=accessor or secret, secret_digest=digest_of(secret), create_time=1, **STAMPS, **fields
    )


class Served(Signer):
    def __init__(self):
        super().__init__()
        replica = SimpleNamespace(committed=self.state, catalog=self.world.catalog, on_committed=[])
        self._listeners, self.told, self.worked_out = replica.on_committed, {}, []
        self.authority = Authority(replica, self.keyring, has_acls=True)
        self._disclosure = Disclosure(replica, self.authority, None, SystemRuntime(), "n1")
        link = SimpleNamespace(backlog=0, send=lambda message: self.told.update(message.answers))
        self.link, self.audience = link, Audience()
        self.answering = Answering(link, replica, self, self.audience)

    def answer(self, reader, query, worked_out):
        self.worked_out.append((reader, query))
        return self._disclosure.answer(reader, query, worked_out)

    def commit(self, *put, delete=()):
        return self.notice(self.world.decide(lambda _state, _moment: Changes(put, delete)))

    def notice(self, changes):
        """Returns what was worked out for it."""
        self.worked_out = []
        for listener in self._listeners:
            listener([changes])
        tell_audience(self.audience, triggers_in([changes], self.state, self.world.catalog))
        return self.worked_out


@pytest.fixture
def served():
    return Served()


def test_a_token_concerns_only_its_own_readers(served):
    first, second, anonymous = ((Bearer(each), StandingQuery()) for each in ("first", "second", ""))
    served.commit(token("first"), token("second"))
    served.answering.follow([first, second, anonymous, (served.workload, NamesQuery())])
    held = served.authority.pass_of("second")
    assert served.commit(token("third"), served.allocation) == []
    assert served.commit(delete=[token("first")]) == [first]
    assert isinstance(served.told[first][0], Withheld)
    assert served.authority.pass_of("second") is held

    served.commit(AclPolicy(id="p", name="nodes", rules='node { policy = "read" }', **STAMPS))
    assert served.commit(token(ANONYMOUS_SECRET, ANONYMOUS_ACCESSOR, policies=("nodes",))) == [anonymous]
    assert served.told[anonymous][0].grant.rules


@pytest.mark.parametrize("end", ["allocation", "key"])
def test_the_end_of_an_identity_is_told(served, end):
    standing = (Bearer(served.token()), StandingQuery())
    served.answering.follow([standing])
    assert served.told[standing][0].workload == served.workload
    served.commit(delete=[served.allocation if end == "allocation" else served.state.cluster_keys["first"]])
    assert isinstance(served.told[standing][0], Withheld)


def test_a_heartbeat_does_not_try_again_what_the_rules_deny(served):
    denied, unknown = (
        (served.workload, KeyQuery(key="a", waits=True)),
        (replace(served.workload, task="other"), NamesQuery()),
    )
    served.answering.follow([denied, unknown])
    assert "Permission denied" in served.told[denied][0].reason
    assert served.told[unknown] == (NO_TASK,)
    served.worked_out.clear()
    served.answering.try_again()
    assert served.worked_out == [unknown]


def test_an_intention_concerns_only_the_proxies_of_its_destination(served):
    db, cache = ((served.workload, CallersQuery(each)) for each in ("Db", "cache"))
    served.answering.follow([db, cache])
    intention = Intention(source="cache", destination="dB", action="deny")
    assert served.commit(intention) == [db]
    assert served.told[db][0].exceptions == ("cache",)
    assert served.commit(delete=[intention]) == [db]
    assert served.commit(replace(intention, destination="*")) == [db, cache]


def test_a_change_on_one_host_concerns_no_reader_of_another(served):
    near, far = ((OwnAgent(), HostQuery(each)) for each in ("near", "far"))
    served.commit(*(Host(name=each, id="", address="192.0.2.1", **STAMPS) for each in ("near", "far")))
    served.answering.follow([near, far, (OwnAgent(), AddressQuery("192.0.2.9"))])
    assert served.commit(OutsideService(host="far", offer=Offer(id="db", name="db"))) == [far]


def test_an_answer_that_waited_for_a_slow_node_goes_with_any_commit(served):
    watched = (served.workload, NamesQuery())
    served.link.backlog = MAX_BACKLOG_BYTES + 1
    served.answering.follow([watched])
    assert served.commit(token("first")) == []
    served.link.backlog = 0
    assert served.commit(token("second")) == [watched]
    assert not served.audience.owed


def test_nothing_is_kept_of_a_node_that_has_left(served):
    served.link.backlog = MAX_BACKLOG_BYTES + 1
    served.answering.follow([(served.workload, NamesQuery())])
    served.answering.close()
    served.answering.follow([(served.workload, NamesQuery())])
    assert not served.audience and not served.audience.owed


def test_a_key_that_a_restore_has_lost_restarts_nothing_before_the_confirmation(served):
    served.rotate("second")
    served.world.decide(remove_key, key_id="first", force=True)
    cluster = served.state.cluster
    served.commit(
        replace(cluster, restore=Restore(id="r", index=1, time=1, snapshot_index=1, snapshot_time=1))
    )
    held, new = (
        (served.workload, IdentityQuery(served.allocation.key, "default", key)) for key in ("first", "")
    )
    served.answering.follow([held, new])
    assert list(served.told) == [new]
    served.commit(cluster)
    assert served.told[held] == ()


def test_a_node_that_follows_too_much_still_hears_of_a_tokens_end(served, monkeypatch):
    monkeypatch.setattr(node_limits, "MAX_FOLLOWED", 2)
    queries = [
        (Bearer("a"), ConsulNamesQuery()),
        (Bearer("a"), StandingQuery()),
        (served.workload, NamesQuery()),
    ]
    assert set(node_limits.followed(queries)) == set(queries[1:])
