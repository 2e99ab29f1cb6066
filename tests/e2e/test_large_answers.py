"""What a node follows cannot cost it its connection."""

import pytest

from tests.harness import jobs
from tests.harness.waiting import eventually

pytestmark = pytest.mark.lengthy


def test_a_node_that_follows_more_than_one_frame_holds_gets_it_all(cluster):
    server = cluster.start_server()
    node = cluster.start_node(server)
    # Twenty answers of 3.5 MB are more than the 64 MiB of a frame.
    for number in range(20):
        for key in range(7):
            assert server.consul.request("PUT", f"/v1/kv/d{number}/{key}", b"x" * 500_000).status == 200
    source = "".join(f'{{{{ len (ls "d{number}") }}}}' for number in range(20))
    template = {"DestPath": "local/sizes", "EmbeddedTmpl": source}
    server.run(jobs.job(jobs.group(jobs.task("idle", "/bin/sleep", "1000", Templates=[template]))))
    eventually(cluster.tasks, timeout=120, interval=0.2)
    assert next(node.data.glob("alloc/*/idle/local/sizes")).read_text() == "7" * 20
    assert "No server" not in node.log.read_text()
