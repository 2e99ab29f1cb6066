"""Faults of a cluster with one server and one node. None knows whether that is Muster or Nomad.

The clock of each starts when it returns.
"""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.compat.doctor.nomad_faults import NO_SECOND_CHANCE, wait_for_node
from tests.harness.catalog import pause_broker
from tests.harness.jobs import SECOND, restart_policy
from tests.harness.nomad import unmount_below

WITHIN_HEARTBEAT = 8  # Seconds. Nomad's client may have been quiet for 10 s before, and has 20 s or more.
PAST_HEARTBEAT = 35  # Nomad's server waits for up to 30 s.


@dataclass(frozen=True)
class Recipe:
    title: str
    plant: Callable
    group: dict = field(default_factory=dict)  # Fields of both jobs' groups.


def tasks_exit_unseen(site):
    site.server.kill()
    site.crash_tasks()
    time.sleep(15)
    site.server.start()


def purge_after_death(site):
    site.kill_host()
    for name in site.JOBS:
        site.server.api.delete(f"/v1/job/{name}?purge=true")


def return_wiped(site):
    purge_after_death(site)
    unmount_below(site.node.data)
    shutil.rmtree(site.node.data)
    site.node.start()


def down_while_broker_is_paused(site):
    pause_broker(site.server, True)
    with site.node.frozen():
        wait_for_node(site.server, site.node, "down")
    wait_for_node(site.server, site.node, "ready")
    pause_broker(site.server, False)


def tasks_restart_unseen(site):
    site.crash_tasks()
    time.sleep(3)  # The server hears of the crash, and not of the restart.
    site.server.kill()
    time.sleep(25)
    site.server.start()


def delete_live_entries(site):
    for entry in site.entries():
        site.server.api.request("DELETE", f"/v1/service/{entry['ServiceName']}/{entry['ID']}")


def node_restarts_unseen(site):
    site.server.kill()
    site.node.kill()
    site.node.start()
    time.sleep(25)
    site.server.start()


def host_dies(site):
    site.kill_host()


def server_is_killed(site):
    site.server.kill()
    time.sleep(PAST_HEARTBEAT)
    site.server.start()


def server_is_frozen(site):
    with site.server.frozen():
        time.sleep(PAST_HEARTBEAT)


def tasks_exit_in_partition(site):
    with site.partition():
        site.crash_tasks()
        time.sleep(WITHIN_HEARTBEAT)


def long_partition(site):
    with site.partition():
        time.sleep(PAST_HEARTBEAT)


RECIPES = [
    Recipe("Tasks exit while the server is away for 15 s", tasks_exit_unseen, NO_SECOND_CHANCE),
    Recipe("A host dies, and its jobs are purged", purge_after_death),
    Recipe("The same, and it returns wiped", return_wiped),
    Recipe("A frozen node goes down and returns while the broker is paused", down_while_broker_is_paused),
    Recipe(
        "Tasks restart while the server is away for 25 s",
        tasks_restart_unseen,
        {"RestartPolicy": restart_policy(Delay=8 * SECOND)},
    ),
    Recipe("Someone deletes live entries", delete_live_entries),
    Recipe("The node's agent restarts while the server is away for 25 s", node_restarts_unseen),
    Recipe("A host dies", host_dies),
    Recipe(f"The server is killed, and away for {PAST_HEARTBEAT} s", server_is_killed),
    Recipe(f"The server is frozen for {PAST_HEARTBEAT} s", server_is_frozen),
    Recipe(f"Tasks exit in a partition of {WITHIN_HEARTBEAT} s", tasks_exit_in_partition, NO_SECOND_CHANCE),
    Recipe(f"A partition of {PAST_HEARTBEAT} s, past the heartbeat", long_partition),
]
