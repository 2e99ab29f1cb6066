"""`?filter` on Nomad's API with paging and blocking, and the CLI's `-filter`."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from tests.harness.catalog import settle
from tests.harness.jobs import web_job


def ask(agent, path, **query):
    return agent.api.request("GET", f"/v1/{path}?{urlencode(query)}")


def test_pages_hold_only_matching_rows(cluster):
    server = cluster.start_server()
    for number in range(9):
        server.run(web_job(f"j{number}", Count=0) | {"Meta": {"odd": "yes"} if number % 2 else {}})
    for reverse, expected in [(False, [["j1", "j3"], ["j5", "j7"]]), (True, [["j7", "j5"], ["j3", "j1"]])]:
        pages, token = [], ""
        while token is not None:
            reply = ask(
                server, "jobs", filter="Meta.odd == yes", per_page=2, next_token=token, reverse=reverse
            )
            pages.append([each["ID"] for each in reply.json])
            token = reply.headers["X-Nomad-NextToken"]
        assert pages == expected


def test_a_blocking_query_filters_what_it_wakes_up_to(cluster, agent):
    index = ask(agent, "service/web").index
    with ThreadPoolExecutor() as pool:
        replies = [
            pool.submit(ask, agent, "service/web", filter=f"JobID {operator} web", index=index)
            for operator in ("==", "!=")
        ]
        agent.run(web_job())
        assert [len(each.result().json) for each in replies] == [1, 0]
    assert len(ask(agent, "service/web").json) == 1  # The filtered answer was not cached for it.


def test_a_bad_filter_is_refused_without_blocking(agent):
    for path in (
        "jobs",
        "nodes",
        "allocations",
        "evaluations",
        "evaluations/count",
        "deployments",
        "service/a",
    ):
        reply = ask(agent, path, filter="Status ==", index=99999, wait="10m")
        assert (reply.status, reply.text) == (
            400,
            "Invalid filter: it ends where a selector or a value must follow",
        )


def test_the_cli_filters_through_a_node(cluster):
    server = cluster.start_server()
    first = cluster.start_node(server, "first", meta={"rack.name": "r1"})
    cluster.start_node(server, "second")
    server.run(web_job(Count=2))
    process, _ = settle(cluster, server, 2)
    server.run(web_job("idle", Count=0))

    def shown(command, expression, field, *arguments):
        result = first.cli(*command.split(), "-json", "-filter", expression, *arguments)
        assert result.returncode == 0, result.stderr
        return [each[field] for each in json.loads(result.stdout)]

    assert shown("node status", 'Meta["rack.name"] == r1', "Name") == ["first"]
    assert shown("eval list", "JobID != web", "JobID") == ["idle"]
    assert shown("service info", f"Port == {process.ports[0]}", "AllocID", "web") == [process.allocation_id]
    result = first.cli("node", "status", "-filter", "Nmae == first")
    assert result.returncode == 1
    assert 'has no field "Nmae". Did you mean "Name"?' in result.stderr
