"""An operator who keeps changing jobs and draining nodes, and knows what may have come of it."""

import itertools
import os
import signal
import time
from contextlib import suppress

from tests.chaos.journal import attempt, is_unknown
from tests.chaos.workloads import ORDERED, ordered_job

TIMEOUT_SECONDS = 60  # Longer than any fault, so that no order is under way unseen.
_MOST_INSTANCES = 4


class Fact:
    """The last acknowledged value, or that of any order with an unknown outcome, which may come late."""

    def __init__(self, value):
        self.settle(value)

    def settle(self, value):
        self._acknowledged, self._doubtful = value, set()

    def record(self, value, reply):
        if reply.status == 200:
            self._acknowledged = value
        elif is_unknown(reply):
            self.allow(value)

    def allow(self, value):
        self._doubtful.add(value)

    @property
    def possible(self):
        return {self._acknowledged, *self._doubtful}


class Orders:
    def __init__(self, storm, topic):
        self.journal, self.tasks = storm.journal, storm.tasks
        self.random = storm.random_for(topic)
        self._choose_agent = storm.choose_agent

    def send(self, kind, subject, method, path, body=None, *, permit=None, face="api", agent=None):
        agent = agent or self._choose_agent(self.random)
        self.journal.note(f"{kind} {subject}, through {agent.name}")
        reply = attempt(getattr(agent, face), method, path, body, timeout=TIMEOUT_SECONDS)
        if reply.status == 200:
            self.journal.count(f"orders acknowledged: {kind}")
            return reply
        self.journal.note(f"{kind} {subject} got {reply.status}: {reply.text.strip()[:200]}")
        self.journal.count("orders of unknown outcome" if is_unknown(reply) else "orders refused")
        if permit and not is_unknown(reply):
            self.tasks.withdraw(permit)
        return reply


class JobOrders(Orders):
    def __init__(self, storm, name):
        super().__init__(storm, name)
        self.name = name
        self.facts = {"status": Fact("purged"), "version": Fact(None), "count": Fact(0)}
        self._versions = map(str, itertools.count(1))
        self._most = 0  # The highest count that it may have had since the cluster last settled.

    def step(self):
        time.sleep(self.random.uniform(0, 3))
        if "running" not in self.facts["status"].possible:
            self.deploy()
            return
        weights = {self.deploy: 3, self.scale: 4, self.restart: 3, self.crash: 3, self.stop: 1, self.purge: 1}
        self.random.choices(list(weights), list(weights.values()))[0]()

    def deploy(self):
        version, count = next(self._versions), self.random.randint(1, _MOST_INSTANCES)
        permit = self._permit(f"the deploy of version {version}", lambda task: task.version != version)
        body = {"Job": ordered_job(self.name, version, count)}
        reply = self.send(
            "deploy", f"{self.name} v{version} x{count}", "POST", "/v1/jobs", body, permit=permit
        )
        self._record(reply, status="running", version=version, count=count)

    def scale(self):
        count = self.random.randint(1, _MOST_INSTANCES)
        permit = self._permit(f"the scaling to {count}", lambda task: True, stops=self._most - count)
        body, path = {"Count": count, "Target": {"Group": "app"}}, f"/v1/job/{self.name}/scale"
        reply = self.send("scale", f"{self.name} to {count}", "POST", path, body, permit=permit)
        self._record(reply, count=count)

    def stop(self, kind="stop", query="", status="stopped"):
        permit = self._permit(f"the {kind}", lambda task: True)
        reply = self.send(kind, self.name, "DELETE", f"/v1/job/{self.name}{query}", permit=permit)
        if "purged" in self.facts["status"].possible:
            self.facts["status"].allow("purged")  # Stopping a job that is not there succeeds.
        self._record(reply, status=status)

    def purge(self):
        self.stop("purge", "?purge=true", "purged")

    def restart(self):
        if task := self._any_task():
            path = f"/v1/client/allocation/{task.allocation}/restart"
            self._permit_once("its restart", task)  # Kept on a 409, which may be of a restart cut short.
            self.send("restart", task, "POST", path, {})

    def crash(self):
        if task := self._any_task():
            self._permit_once("its crash", task)
            self.journal.note(f"kill -9 {task}")
            self.journal.count("tasks crashed")
            with suppress(ProcessLookupError):
                os.kill(task.pid, signal.SIGKILL)

    def settle(self, found):
        for name, fact in self.facts.items():
            fact.settle(found.get(name))
        self._most = found.get("count", 0)

    def _any_task(self):
        return self.random.choice(self.tasks.of(self.name) or [None])

    def _permit(self, reason, covers, **limits):
        return self.tasks.permit(reason, lambda task: task.job == self.name and covers(task), **limits)

    def _permit_once(self, reason, chosen):
        self._permit(reason, lambda task: task.allocation == chosen.allocation, stops=1, restarts=1)

    def _record(self, reply, **values):
        self._most = max(self._most, values.get("count", 0))
        for name, value in values.items():
            self.facts[name].record(value, reply)


class DrainOrders(Orders):
    """Drains a node for a few seconds. System jobs stay."""

    def __init__(self, storm, node_ids):
        super().__init__(storm, "drains")
        self._node_ids = node_ids
        self.draining = {name: Fact(False) for name in node_ids}

    def step(self):
        time.sleep(self.random.uniform(0, 4))
        if self.random.random() < 0.6:
            return
        name = self.random.choice(sorted(self._node_ids))
        permit = self.tasks.permit(
            f"the drain of {name}", lambda task: task.host == name and task.job in ORDERED
        )
        body = {"DrainSpec": {"Deadline": self.random.choice([0, -1]), "IgnoreSystemJobs": True}}
        self.draining[name].record(
            True, self.send("drain", name, "POST", self._path(name), body, permit=permit)
        )
        time.sleep(2)
        self.cancel(name)

    def cancel(self, name):
        reply = self.send("end of drain", name, "POST", self._path(name), {"MarkEligible": True})
        self.draining[name].record(False, reply)

    def _path(self, name):
        return f"/v1/node/{self._node_ids[name]}/drain"


class OutsideOrders(Orders):
    """Registers each id once with some agent, and later deregisters it through the same or another."""

    NAME = "outside"

    def __init__(self, storm):
        super().__init__(storm, "outside")
        self._ports = itertools.count(1)
        self._owners = {}
        self.listed = {}  # By the port, which is also in the id.

    def step(self):
        time.sleep(self.random.uniform(0, 1))
        present = [port for port, fact in self.listed.items() if True in fact.possible]
        if len(present) > self.random.randint(2, 8):
            self._deregister(self.random.choice(present))
        else:
            self._register(next(self._ports))

    def _register(self, port):
        agent = self._owners[port] = self._choose_agent(self.random)
        body, path = {"Name": self.NAME, "ID": f"outside-{port}", "Port": port}, "/v1/agent/service/register"
        reply = self.send("register", body["ID"], "PUT", path, body, face="consul", agent=agent)
        self.listed[port] = Fact(False)
        self.listed[port].record(True, reply)

    def _deregister(self, port):
        agent = self._owners[port] if self.random.random() < 0.5 else None
        path = f"/v1/agent/service/deregister/outside-{port}"
        reply = self.send("deregister", f"outside-{port}", "PUT", path, face="consul", agent=agent)
        self.listed[port].record(False, reply)
