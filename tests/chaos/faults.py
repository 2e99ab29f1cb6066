"""The faults of a storm, and the choice of them. Which server leads is looked up when a fault strikes."""

import signal
from dataclasses import dataclass

from tests.harness.servers import find_leader

# Seconds. A node gives up on a silent server after 10, and a server on a node after 20.
_SHORT, _LONG = (1, 8), (24, 28)

_SERVER_FAULTS = {
    ("kill", "leader"): 5,
    ("freeze", "leader"): 5,
    ("isolate", "leader"): 3,
    ("cut from etcd", "leader"): 3,
    ("cut from the servers", "leader"): 1,
    ("deafen", "leader"): 1,
    ("kill", "follower"): 1,
    ("freeze", "follower"): 1,
    ("cut from etcd", "follower"): 1,
    ("kill", "all servers"): 1,
    ("freeze", "all servers"): 1,
}
_ETCD_FAULTS = {
    (how, whom): weight
    for how in ("kill", "freeze", "isolate")
    for whom, weight in {"etcd's leader": 2, "etcd member": 1, "most of etcd": 1, "all of etcd": 1}.items()
}
_NODE_FAULTS = {
    ("kill", "node"): 3,
    ("freeze", "node"): 2,
    ("isolate", "node"): 2,
    ("power off", "node"): 1,
}


@dataclass(frozen=True)
class Plan:
    faults: tuple  # Of (how, whom, a number that chooses among equals). They overlap, and are healed at once.
    gap: float  # Between one and the next.
    seconds: float  # From the last to the healing.


def plan(random):
    """One round's faults, each from another family."""
    families = [_SERVER_FAULTS, _ETCD_FAULTS, _NODE_FAULTS]
    chosen = random.choices(families, [5, 3, 2])
    if random.random() < 0.35:
        chosen.append(random.choice([each for each in families if each not in chosen]))
    faults = [(*random.choices(list(each), list(each.values()))[0], random.randrange(6)) for each in chosen]
    seconds = random.uniform(*(_LONG if random.random() < 0.15 else _SHORT))
    return Plan(tuple(faults), random.uniform(0, 2), seconds)


class Saboteur:
    def __init__(self, cluster):
        self._cluster = cluster
        self._cures = []

    def victims(self, whom, number):
        cluster, members = self._cluster, self._cluster.etcd.members
        match whom:
            case "leader":
                return [find_leader(cluster.servers)]
            case "follower":
                leader = find_leader(cluster.servers)
                return [[each for each in cluster.servers if each is not leader][number % 2]]
            case "all servers":
                return cluster.servers
            case "etcd's leader":
                return [cluster.etcd.leader()]
            case "etcd member":
                return [members[number % 3]]
            case "most of etcd":
                return [each for each in members if each is not members[number % 3]]
            case "all of etcd":
                return members
            case "node":
                return [cluster.nodes[number % 3]]

    def strike(self, how, victim):
        cluster = self._cluster
        match how:
            case "kill":
                victim.kill()
                self._cures.append(victim.spawn)
            case "freeze":
                victim.process.send_signal(signal.SIGSTOP)
                self._cures.append(lambda: victim.process.send_signal(signal.SIGCONT))
            case "power off":
                victim.power_off()
                self._cures.append(victim.power_on)
            case "isolate":
                cluster.separate([victim], cluster.machines)
            case "deafen":
                cluster.separate(
                    [each for each in cluster.machines if each is not victim], [victim], one_way=True
                )
            case "cut from etcd":
                cluster.separate([victim], cluster.etcd.members)
            case "cut from the servers":
                cluster.separate([victim], cluster.servers)

    def heal(self):
        """Returns once every agent listens again."""
        self._cluster.heal()
        while self._cures:
            self._cures.pop()()
        for agent in self._cluster.agents:
            agent.wait_until_it_answers()
