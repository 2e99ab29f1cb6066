"""A job for a cluster of hosts, and what each face says of it while hosts fail."""

import json
import sqlite3
from contextlib import closing

from tests.harness import jobs
from tests.harness.catalog import listed, settle
from tests.harness.consul_face import health
from tests.harness.dns import dig
from tests.harness.hosts import DNS_PORT
from tests.harness.waiting import eventually


def host_job(name="web", **group_fields):
    """Listens on its node's address, with an HTTP check."""
    task = jobs.web_task(Env={"ADDRESS": "${NOMAD_IP_http}"})
    return jobs.job(jobs.group(task, Services=[jobs.service(name)], **group_fields), name=name)


def run_one_on_each(cluster):
    cluster.server.run(host_job(Count=len(cluster.nodes), Constraints=[{"Operand": "distinct_hosts"}]))


def ready_answers(agent):
    """The addresses in Nomad's API, in Consul's ?passing and in DNS."""
    return [
        sorted(each["Address"] for each in listed(agent)),
        sorted(each["Service"]["Address"] for each in health(agent, query="?passing")),
        dig(DNS_PORT, "web.service.consul A", agent.address).data,
    ]


def lists_exactly(agent, nodes):
    assert ready_answers(agent) == [sorted(node.address for node in nodes)] * 3
    return True


def wait_until_whole(cluster):
    """Every node is in touch and runs one listed instance, which the server knows that it can reach."""

    def is_whole():
        assert all(node.api.request("GET", "/v1/nodes", timeout=5).status == 200 for node in cluster.nodes)
        processes = settle(cluster, cluster.server, len(cluster.nodes))
        assert {each.allocation_id for each in processes} <= _reached(cluster.server)
        return lists_exactly(cluster.server, cluster.nodes) and processes

    return eventually(is_whole, timeout=90, interval=0.1)


def _reached(server):
    with closing(sqlite3.connect(f"file:{server.data}/reach/muster.db?mode=ro", uri=True)) as database:
        return {json.loads(key) for (key,) in database.execute("SELECT key FROM records")}
