import msgspec

from muster.jobspec.admit import admit_job
from muster.jobspec.diff import annotate_plan, diff_jobs
from tests.unit.jobspec.documents import BY_RACK, document, task_document


def job(**parts):
    return admit_job(document(**parts)).job


def changes(fields):
    return [(field["Type"], field["Name"], field["Old"], field["New"]) for field in fields]


def planned_group(old, new, updates=None):
    diff = diff_jobs(old, new)
    annotate_plan(diff, old, new, {"web": updates or {}})
    return diff["TaskGroups"][0]


def test_what_the_server_sets_is_no_change():
    stored = msgspec.structs.replace(job(), version=2, submit_time=3, create_index=4, job_modify_index=5)
    diff = diff_jobs(stored, job())
    assert (diff["Type"], diff["Fields"], diff["Objects"]) == ("None", None, None)
    assert diff["TaskGroups"][0]["Type"] == "None"


def test_context_is_the_unchanged_fields_of_a_changed_block():
    def resources(contextual):
        diff = diff_jobs(job(), job(task={"Resources": {"CPU": 200}}), contextual=contextual)
        (block,) = diff["TaskGroups"][0]["Tasks"][0]["Objects"]
        return changes(block["Fields"])

    assert resources(False) == [("Edited", "CPU", "100", "200")]
    assert {("Edited", "CPU", "100", "200"), ("None", "MemoryMB", "300", "300")} <= set(resources(True))


def test_a_changed_spread_shows():
    before, after = (job(job={"Spreads": [BY_RACK | {"Weight": weight}]}) for weight in (10, 20))
    (block,) = diff_jobs(before, after, contextual=False)["Objects"]
    assert (block["Name"], changes(block["Fields"])) == ("Spread", [("Edited", "Weight", "10", "20")])


def test_a_tasks_restart_policy_shows_only_if_it_is_its_own():
    policy = {"RestartPolicy": {"Attempts": 5}}
    assert diff_jobs(job(), job(group=policy))["TaskGroups"][0]["Tasks"][0]["Objects"] is None
    (block,) = diff_jobs(job(), job(task=policy), contextual=False)["TaskGroups"][0]["Tasks"][0]["Objects"]
    assert (block["Name"], changes(block["Fields"])) == ("RestartPolicy", [("Edited", "Attempts", "2", "5")])


def test_an_empty_variable_is_a_change():
    (task,) = diff_jobs(job(), job(task={"Env": {"A": ""}}))["TaskGroups"][0]["Tasks"]
    assert changes(task["Fields"]) == [("Added", "Env[A]", "", "")]


def test_a_new_order_of_strings_is_a_change():
    diff = diff_jobs(job(service={"Tags": ["a", "b"]}), job(service={"Tags": ["b", "a"]}), contextual=False)
    (tags,) = diff["TaskGroups"][0]["Objects"][0]["Objects"]
    assert changes(tags["Fields"]) == [("Edited", "Tags[0]", "a", "b"), ("Edited", "Tags[1]", "b", "a")]


def test_a_plan_says_what_each_change_does():
    old = job(group={"Count": 3, "Tasks": [task_document(name) for name in ("env", "gone", "same", "tag")]})
    tasks = [
        task_document("env", Env={"A": "b"}),
        task_document("new"),
        task_document("same"),
        task_document("tag", Services=[{"Tags": ["a"]}]),
    ]
    group = planned_group(old, job(group={"Count": 2, "Tasks": tasks}), {"destroy": 1, "ignore": 0})
    assert group["Updates"] == {"destroy": 1}
    assert group["Fields"][0]["Annotations"] == ["forces destroy"]
    assert {task["Name"]: task["Annotations"] for task in group["Tasks"]} == {
        "env": ["forces create/destroy update"],
        "gone": ["forces create/destroy update"],
        "new": ["forces create/destroy update"],
        "same": None,
        "tag": ["forces in-place update"],
    }


def test_a_plan_of_a_new_job_creates():
    group = planned_group(None, job(), {"create": 1})
    assert (group["Type"], group["Updates"]) == ("Added", {"create": 1})
    assert group["Fields"][0]["Annotations"] == group["Tasks"][0]["Annotations"] == ["forces create"]
