"""A real agent on an etcd that demands TLS and a password."""

from tests.harness.etcd import PASSWORD, real_etcd
from tests.harness.servers import insist
from tests.harness.waiting import eventually


def test_it_says_why_it_is_not_let_in_and_never_shows_a_password(tmp_path, cluster):
    with real_etcd(tmp_path, tls=True) as etcd:
        etcd.demand_password()
        server = {"etcd": etcd.config(password=f"not-{PASSWORD}")}
        agent = cluster.add("server", server=server, log_level="trace").start()
        eventually(lambda: "does not accept the password" in agent.log.read_text())
        assert agent.stop() == 0

        agent.config["server"]["etcd"] = etcd.config()
        insist(agent.start().consul, "PUT", "/v1/kv/a", "1")
        shown = [insist(api, "GET", "/v1/agent/self").text for api in (agent.api, agent.consul)]
        assert agent.stop() == 0
        assert not any(PASSWORD in text for text in (*shown, agent.log.read_text()))
