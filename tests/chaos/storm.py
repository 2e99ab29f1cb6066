"""Rounds of faults under a steady load. After each, the cluster must settle."""

import statistics
import time
from contextlib import closing, contextmanager
from functools import partial
from random import Random

from tests.chaos import faults
from tests.chaos.clients import Indexes, Keys
from tests.chaos.datacenter import running_datacenter
from tests.chaos.journal import Crew, Journal
from tests.chaos.orders import DrainOrders, JobOrders, OutsideOrders
from tests.chaos.settling import BOUND_SECONDS, settle
from tests.chaos.tasks import Tasks
from tests.chaos.workloads import FIXED_KEY, GOSSIP, NAMES, ORDERED, system_jobs
from tests.harness.servers import insist, is_awake

NO_AGENT_FAILS = "no agent exits or logs a traceback"
_SAFE_ABSENCE_SECONDS = 16  # The heartbeat's 20, less the time to connect again.
_GOSSIP_RESTARTS = 6  # For one fault that hides a node: it goes and returns, and may be replaced.


class Storm:
    def __init__(self, cluster, seed):
        self.cluster, self.seed, self.bound = cluster, seed, BOUND_SECONDS
        self.journal = Journal()
        self.tasks, self.keys = Tasks(self.journal, cluster), Keys(self.journal)
        self.settling_times = []
        self._plans, self._saboteur = self.random_for("faults"), faults.Saboteur(cluster)
        self._crew = Crew(self.journal)
        self._healed_at = 0
        nodes = insist(cluster.server.api, "GET", "/v1/nodes").json
        self.jobs = [JobOrders(self, name) for name in ORDERED]
        self.drains = DrainOrders(self, {each["Name"]: each["ID"] for each in nodes})
        self.outside = OutsideOrders(self)

    def random_for(self, topic):
        return Random(f"{self.seed} {topic}")

    def choose_agent(self, random):
        """Mostly one that can answer, or every operator would soon be waiting for a frozen one."""
        awake = list(filter(is_awake, self.cluster.agents))
        return random.choice(awake if random.random() < 0.9 else self.cluster.agents)

    def start(self):
        insist(self.cluster.server.consul, "PUT", f"/v1/kv/{FIXED_KEY}", b"for ever")
        for job in system_jobs():
            insist(self.cluster.server.api, "POST", "/v1/jobs", {"Job": job})
        for orders in self.jobs:
            orders.deploy()
        self._crew.repeat(self.tasks.look, 0.1)
        indexes = Indexes(self.journal, [*NAMES, self.outside.NAME])
        for agent in self.cluster.agents:
            self._crew.repeat(partial(self.keys.write, agent), 0.4)
            self._crew.repeat(partial(self.keys.read_latest, agent), 0.3)
            self._crew.repeat(partial(indexes.read_one, agent, self.random_for(agent.name)), 0.2)
        self.settle(time.monotonic())

    def round(self):
        """Returns what it did, in words."""
        plan = faults.plan(self._plans)
        operators = Crew(self.journal)
        with closing(operators):
            for orders in (*self.jobs, self.drains, self.outside):
                operators.repeat(orders.step, 0.01)
            time.sleep(2)
            struck = self._strike(plan)
            time.sleep(plan.seconds)
            self.journal.note("HEALING")
            self._saboteur.heal()
            self.journal.note("HEALED")
            self._healed_at = healed_at = time.monotonic()
        operators.join()
        if (seconds := self.settle(healed_at)) is None:
            return f"{struck}, for {plan.seconds:.0f} s"
        self.settling_times.append(seconds)
        return f"{struck}, for {plan.seconds:.0f} s: true after {seconds:.1f} s"

    def settle(self, healed_at):
        seconds = settle(self, healed_at)
        if seconds is not None:
            self.tasks.forget_permits()
            self.journal.note("SETTLED")
            self.keys.check_all(self.cluster.server)
        for agent in self.cluster.agents:
            if agent.process.poll() is not None or "Traceback" in agent.log.read_text():
                self.journal.fail(NO_AGENT_FAILS, f"see {agent.log}")
        return seconds

    def summary(self):
        lines = [f"{count:8,}  {what}" for what, count in sorted(self.journal.counts.items())]
        if times := self.settling_times:
            lines.append(
                f"{len(times):8,}  rounds, true after {statistics.median(times):.1f} s in the median and "
                f"{max(times):.1f} s at worst; the bound is {self.bound} s"
            )
        return "\n".join(lines)

    def close(self):
        self._crew.close()

    def _strike(self, plan):
        chosen = [(how, whom, self._saboteur.victims(whom, number)) for how, whom, number in plan.faults]
        words = []
        for how, whom, victims in chosen:
            time.sleep(plan.gap if words else 0)
            words.append(f"{how}: {whom} ({', '.join(each.name for each in victims)})")
            self.journal.note(f"FAULT {words[-1]}")
            self.journal.count(f"faults: {how}")
            if whom == "node":
                self._permit_harm(how, victims[0])
            for victim in victims:
                self._saboteur.strike(how, victim)
        return " + ".join(words)

    def _permit_harm(self, how, node):
        """Only a node's own fault may touch a task. None of the servers or of etcd does."""
        struck_at = time.monotonic()

        def may_be_lost():
            back_at = self._healed_at if self._healed_at > struck_at else time.monotonic()
            return how == "power off" or back_at - struck_at > _SAFE_ABSENCE_SECONDS

        def has_other_peers(task):
            return task.job == GOSSIP and (how == "isolate" or may_be_lost())

        self.tasks.permit(
            f"the loss of {node.name}", lambda task: task.host == node.name and may_be_lost(), restarts=1
        )
        self.tasks.permit("a change of its peers", has_other_peers, restarts=_GOSSIP_RESTARTS)


@contextmanager
def started_storm(folder, seed):
    with running_datacenter(folder) as cluster, closing(Storm(cluster, seed)) as storm:
        storm.start()
        yield storm


def run_storm(folder, seed, minutes):
    """Prints each round and the counts. Returns the violations, and stops at the first round that has one."""
    print(f"SEED={seed} MINUTES={minutes:g}", flush=True)
    with started_storm(folder, seed) as storm:
        journal, start = storm.journal, time.monotonic()
        while not journal.violations and time.monotonic() - start < minutes * 60:
            print(f"{time.monotonic() - start:4.0f} s  {storm.round()}", flush=True)
        violations, timeline = list(journal.violations), journal.timeline()
    if violations:
        (folder / "timeline").write_text("\n".join(timeline))
        print("\n".join(["", *_round_that_failed(timeline)]))
    print(f"\n{storm.summary()}\n")
    print(f"FAILED with SEED={seed}: {violations[0].check}" if violations else "Every check held.")
    return violations


def _round_that_failed(timeline):
    failure = next(number for number, line in enumerate(timeline) if " FAILED: " in line)
    start = max((number for number in range(failure) if timeline[number].endswith(" SETTLED")), default=0)
    return timeline[start : failure + 10]
