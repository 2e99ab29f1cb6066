"""What scene.py leaves on the server, in whichever format it was kept."""

import json

from muster.history.reading import Past
from muster.server.replica import Replica


def by_key(rows):
    return {f"{row.table} {row.key}": json.loads(row.value) for row in rows}


def replica_of(index, rows):
    replica = Replica()
    replica.replace(index, rows)
    return replica


def assert_is_the_shop(replica, folder):
    state = replica.committed
    assert state.index >= state.key_values.index >= max(each.modify_index for each in state.key_values)
    _assert_jobs(state)
    _assert_catalog(state, replica.catalog, has_mirror=folder.name != "v1")
    _assert_keys(state)
    if folder.name != "v1":
        _assert_history(state, replica.catalog)


def _assert_history(state, catalog):
    def steps(*service):
        past = Past(state, catalog, service, now=0)
        changes = past.changes_after(0)
        assert past.instances_before(changes) == [] and past.begins < changes[0].time
        return [(each.after, each.is_listed, each.node_name, each.cause) for _, _, each in changes]

    assert steps("retail", "shop")[-1] == ("ready", True, "beta", "its tasks run and its checks pass")
    assert steps("default", "retired") == [
        ("ready", True, "beta", "it is registered, and no check of it fails"),
        ("", False, "beta", "it was deregistered from the catalog"),
    ]


def _assert_jobs(state):
    assert {each.key for each in state.jobs} == {("retail", "shop"), ("default", "report")}
    shop = state.job(("retail", "shop"))
    assert (shop.priority, shop.node_pool, shop.meta) == (70, "front", {"owner": "Zoë's team"})
    assert shop.group("web").disconnect.lost_after == 3600 * 10**9
    assert shop.group("web").task("server").config["args"] == ["-m", "http.server", "${NOMAD_PORT_http}"]
    assert state.submissions[shop.version_key].source.startswith('job "shop" {')
    assert state.latest_deployment(shop.key).status == "successful"
    statuses = {each.assignment.job_id: each.report.status for each in state.allocations}
    assert statuses == {"shop": "running", "report": "complete"}
    assert state.namespaces["retail"].meta == {"floor": "1"}
    (node,) = state.nodes
    assert (node.profile.name, node.status, node.key in state.silences) == ("beta", "ready", True)


def _assert_catalog(state, catalog, has_mirror):
    (allocation,) = state.allocations.by("job", ("retail", "shop"))
    (instance,) = catalog.instances(("retail", "shop"), "listed")
    assert (instance.entry.port, instance.entry.tags) == (allocation.assignment.ports[0].value, ("public",))
    assert {
        each.name: {(entry.place.name, entry.health) for entry in catalog.consul.service(each.name).entries}
        for each in catalog.consul.names()
    } == {
        **{name: {("alpha", "passing")} for name in ("consul", "nomad")},
        **{name: {("beta", "passing")} for name in ("nomad-client", "shop", "vault")},
        "postgres": {("db1", "passing")},
        **({"legacy": {("gamma", "passing")}} if has_mirror else {}),
    }
    assert [each.agent_id for each in state.tombstones] == [allocation.node_id]


def _assert_keys(state):
    (session,) = state.lock_sessions
    assert {each.key: (each.value, each.flags, each.session) for each in state.key_values} == {
        "shop/greeting": ("Grüß dich".encode(), 42, ""),
        "locks/holder": (b"\x00\xff", 0, session.id),
        "locks/quitter": (b"\x00\xff", 0, ""),
    }
    assert [each.key for each in state.deleted_keys] == ["gone"]
    assert [each.key for each in state.lock_delays] == ["locks/quitter"]
