import json

import pytest

from muster.cli.job.dry_run import say_dry_run


def test_a_dry_run_names_moves_restarts_and_preemptions(capsys):
    victims = [{"ID": f"{number:08}", "JobID": "low\x1b", "TaskGroup": "g"} for number in range(12)]
    updates = {"a": {"DestructiveUpdate": 2, "Migrate": 1}, "b": {"InPlaceUpdate": 3}, "c": {"Ignore": 1}}
    tasks = [{"Name": "t", "Annotations": ["forces in-place update"]}]
    diff = {"TaskGroups": [{"Name": name, "Tasks": tasks} for name in updates]}
    say_dry_run(
        {"Annotations": {"DesiredTGUpdates": updates, "PreemptedAllocs": victims}, "Diff": diff}, False
    )
    lines = capsys.readouterr().out.splitlines()
    assert lines[2:6] == [
        '- Group "a" would replace 2 allocations; move 1 allocation to another node.',
        "  All of its tasks restart, because of a change outside its tasks.",
        '- Group "b" would update 3 allocations in place, with no restart.',
        "- WARNING: 12 allocations of other jobs would be preempted:",
    ]
    assert sum("low\\x1b" in line for line in lines) == 10
    assert "2 more" in lines[-1]


def test_a_pool_file_becomes_the_apis_json(muster, agent, tmp_path):
    (tmp_path / "pool").write_text("""node_pool "gpu" {
        node_identity_ttl = "1s"
        meta { floor = 2 }
        scheduler_config { scheduler_algorithm = "spread" }
    }""")
    agent.answer("/v1/node/pools", b"")
    assert muster("node", "pool", "apply", "pool").code == 0
    assert json.loads(agent.requests[0][2]) == {
        "Name": "gpu",
        "NodeIdentityTTL": 10**9,
        "Meta": {"floor": "2"},
        "SchedulerConfiguration": {"SchedulerAlgorithm": "spread"},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "one node_pool"),
        ('node_pool "a" {}\nnode_pool "b" {}', "one node_pool"),
        (
            'node_pool "a" {\n  descripton = "x"\n}',
            'pool:2:3: "descripton" is not supported here. Did you mean',
        ),
        ('node_pool "a" {\n  limits {}\n}', "pool:2:3"),
        ('node_pool "a" {\n  meta = 3\n  meta {}\n}', "only once"),
        ('node_pool "a" { node_identity_ttl = "soon" }', "not a duration"),
        ('{"Name": ', "not valid JSON"),
        ('{"Description": "x"}', "has no name"),
    ],
)
def test_a_bad_pool_file_is_refused_before_anything_is_sent(muster, tmp_path, text, message):
    (tmp_path / "pool").write_text(text)
    result = muster("node", "pool", "apply", "pool")
    assert result.code == 1
    assert message in result.err
