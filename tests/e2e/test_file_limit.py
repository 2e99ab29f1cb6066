"""An agent raises its limit of open files for itself alone."""

import os
import resource
import signal

from tests.e2e.crashes import supervisor_of
from tests.harness import jobs
from tests.harness.waiting import eventually


def test_tasks_never_get_the_file_limit_that_the_agent_gave_itself(cluster):
    def limit_of_new_task(name):
        agent.run(jobs.web_job(name))
        (task,) = eventually(lambda: cluster.tasks(name))
        return resource.prlimit(task.pid, resource.RLIMIT_NOFILE)[0]

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (900, hard))
    try:
        agent = cluster.add("agent", server={}, client={}).start()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE) == (hard, hard)
    assert limit_of_new_task("first") == 900
    os.kill(supervisor_of(agent), signal.SIGKILL)
    assert limit_of_new_task("second") == 900
