"""From a stop in Muster until a blocking query on a real Consul lacks the instance."""

import statistics
import time
from contextlib import closing

from tests.harness import jobs
from tests.harness.consul_bridge import bridged, published, settle_in_consul
from tests.harness.muster import Cluster
from tests.harness.patient import open_ward
from tests.harness.waiting import eventually

ROUNDS, NEIGHBOURS = 20, 500
_PATH = "/v1/health/service/web?passing"


def one_withdrawal(cluster, agent, consul):
    agent.run(jobs.web_job(Services=[jobs.service(Provider="consul")]))
    settle_in_consul(cluster, consul, 1)
    time.sleep(0.5)
    answer = consul.api.request("GET", _PATH)
    start = time.monotonic()
    agent.api.delete("/v1/job/web")
    while answer.body.strip() != b"[]":
        answer = consul.api.request("GET", f"{_PATH}&index={answer.headers['X-Consul-Index']}&wait=30s")
    took = time.monotonic() - start
    eventually(lambda: not cluster.tasks("web"))
    return took


def withdrawal_table(folder):
    folder.mkdir()
    lines = ["| Other instances on the node | Median | Slowest |", "|---|---|---|"]
    with open_ward(folder) as ward, closing(Cluster(folder)) as cluster:
        consul = ward.start_consul("127.0.0.5")
        agent = cluster.add("agent", server={}, client={}, consul=bridged(consul)).start()
        eventually(lambda: agent.api.get("/v1/agent/health"))
        for others in (0, NEIGHBOURS):
            for number in range(others):
                agent.consul.put("/v1/agent/service/register", {"Name": "other", "ID": str(number)})
            eventually(lambda others=others: len(published(consul, "other")) == others)
            times = [one_withdrawal(cluster, agent, consul) * 1000 for _ in range(ROUNDS)]
            lines.append(f"| {others} | {statistics.median(times):.0f} ms | {max(times):.0f} ms |")
    return "\n".join(lines)
