"""Batch jobs for tests, and what becomes of them."""

from urllib.parse import quote

from tests.harness.jobs import job, shell_task
from tests.harness.waiting import eventually


def batch_job(name, script="true", task=None, **fields):
    group = {"Name": "work", "Tasks": [shell_task("main", script, **(task or {}))]}
    return job(group, name=name, **({"Type": "batch"} | fields))


def path_of(job_id):
    return f"/v1/job/{quote(job_id, safe='')}"


def completed_allocation(api, job_id):
    def completed():
        allocations = api.get(f"{path_of(job_id)}/allocations")
        return [each["ID"] for each in allocations if each["ClientStatus"] == "complete"]

    return eventually(completed)[0]


def output_of(api, job_id):
    path = f"/v1/client/fs/cat/{completed_allocation(api, job_id)}?path=alloc/logs/main.stdout.0"
    return eventually(lambda: (reply := api.request("GET", path)).status == 200 and reply.body)


def children_of(api, job_id):
    return api.get(f"{path_of(job_id)}/summary")["Children"]
