"""What the operator and the cluster's clients do. Each request goes to any agent."""

from itertools import count

from muster.host.runtime import sleep
from muster.text.duration import SECOND
from tests.sim.checks.reads import Reads
from tests.sim.client import ask
from tests.sim.orders import OUTSIDE_SERVICE

ACTIONS = (
    "deploy_in_place", "deploy_destructive", "deploy_canary", "scale", "stop_job", "purge_job",
    "restart_allocation", "stop_allocation", "drain", "cancel_drain", "register_with_agent",
    "register_in_catalog", "deregister", "delete_live_instance", "toggle_broker", "collect_garbage",
)  # fmt: skip
_KEYS = ("a", "b")
_SCHEDULER = "/v1/operator/scheduler/configuration"


class Workload:
    def __init__(self, world):
        self._world, self._orders = world, world.orders
        self._random = world.random("workload")
        self._numbers = count(1)
        self._reads = Reads(world)
        self._is_paused = False

    async def deploy(self, job, kind="deploy"):
        orders, name = self._orders, job.name
        sets = [(orders.revisions[name], job.revision), (orders.counts[name], job.count)]
        sets.append((orders.versions[name], (job.revision, job.tag, job.count)))
        detail = f"r{job.revision} t{job.tag} count={job.count} canaries={job.canaries}"
        answer = await self._order(
            kind, "PUT", f"/v1/job/{name}", {"Job": job.document()}, sets=sets, detail=detail
        )
        assert answer.status != 400, answer.body
        return answer

    async def deploy_in_place(self):
        job = self._job()
        job.tag += 1
        await self.deploy(job, "deploy in place")

    async def deploy_destructive(self, job=None):
        job = job or self._job()
        job.revision, job.canaries = next(self._numbers), 0
        await self.deploy(job, "destructive deploy")

    async def deploy_canary(self):
        if services := [job for job in self._world.jobs.values() if job.type == "service"]:
            job = self._random.choice(services)
            job.revision, job.canaries = next(self._numbers), 1
            await self.deploy(job, "canary deploy")
            for _ in range(3):  # It is refused until the canary is healthy.
                await sleep(self._random.randrange(3 * SECOND))
                await self.promote(job)

    async def promote(self, job):
        answer = await ask(self._agent(), "GET", f"/v1/job/{job.name}/deployment")
        if answer.status == 200 and (deployment := answer.json) and deployment["Status"] == "running":
            body = {"DeploymentID": deployment["ID"], "All": True}
            await self._order("promotion", "PUT", f"/v1/deployment/promote/{deployment['ID']}", body)

    async def scale(self):
        if (job := self._job()).type != "system":
            job.count = self._random.randint(0, 3)
            sets = [(self._orders.counts[job.name], job.count), self._version(job)]
            body = {"Count": job.count, "Target": {"Group": "app"}}
            await self._order("scale", "PUT", f"/v1/job/{job.name}/scale", body, sets=sets, detail=job.count)

    async def stop_job(self, kind="job stop", query=""):
        job = self._job()
        sets = [(self._orders.revisions[job.name], None), self._version(job)]
        await self._order(kind, "DELETE", f"/v1/job/{job.name}{query}", sets=sets)
        if self._random.random() < 0.6:
            await self.deploy(job)

    async def purge_job(self):
        await self.stop_job("job purge", "?purge=true")

    async def restart_allocation(self):
        if key := self._allocation():
            self._orders.restarts[key] += 1  # An error does not mean that its tasks were left alone.
            await self._order("allocation restart", "PUT", f"/v1/client/allocation/{key}/restart", {})

    async def stop_allocation(self):
        if key := self._allocation():
            self._orders.stopped_allocations.add(key)
            await self._order("allocation stop", "PUT", f"/v1/allocation/{key}/stop")

    async def drain(self):
        if node := await self._node():
            body = {"DrainSpec": {"Deadline": self._random.choice((-1, 5 * SECOND, 60 * SECOND))}}
            sets = [(self._orders.drains[node["ID"]], True)]
            await self._order(
                "drain", "PUT", f"/v1/node/{node['ID']}/drain", body, sets=sets, detail=node["Name"]
            )

    async def cancel_drain(self, node_id=""):
        if node_id := node_id or self._random.choice([*self._orders.drains] or [""]):
            sets = [(self._orders.drains[node_id], None)]
            await self._order(
                "drain cancelled", "PUT", f"/v1/node/{node_id}/drain", {"MarkEligible": True}, sets=sets
            )

    async def register_with_agent(self):
        service, machine = self._outside_service("Name"), self._agent()
        key, target = service["ID"], "/v1/agent/service/register"
        self._orders.owners[key] = machine
        sets = [(self._orders.owned[key], service["Port"])]
        await self._world.credentials.order(
            machine, "agent registration", "PUT", target, service, sets=sets, face="consul", detail=key
        )
        if self._random.random() < 0.3:
            await self.deregister()

    async def register_in_catalog(self):
        service = self._outside_service("Service")
        body = {"Node": "elsewhere", "Address": "198.51.100.1", "Service": service}
        sets = [(self._orders.external[service["ID"]], service["Port"])]
        target = "/v1/catalog/register"
        await self._order(
            "catalog registration", "PUT", target, body, sets=sets, face="consul", detail=service["ID"]
        )

    async def deregister(self):
        if known := [*self._orders.owned.items(), *self._orders.external.items()]:
            key, register = self._random.choice(known)
            target = f"/v1/agent/service/deregister/{key}"
            await self._order("deregistration", "PUT", target, sets=[(register, None)], face="consul")

    async def delete_live_instance(self):
        """It is no order, so nothing may come of it."""
        name = self._job().name
        answer = await ask(self._agent(), "GET", f"/v1/service/{name}")
        if answer.status == 200 and answer.json:
            target = f"/v1/service/{name}/{self._random.choice(answer.json)['ID']}"
            if (await self._order("deletion", "DELETE", target)).status == 409:
                self._world.timeline.counts["refused deletion"] += 1

    async def toggle_broker(self):
        await self.set_broker(is_paused=not self._is_paused)

    async def set_broker(self, *, is_paused):
        self._is_paused = is_paused
        kind = "broker paused" if is_paused else "broker resumed"
        await self._order(kind, "PUT", _SCHEDULER, {"PauseEvalBroker": is_paused})

    async def collect_garbage(self):
        self._orders.hastens_collection = True
        await self._order("garbage collection", "PUT", "/v1/system/gc")

    async def write_key(self):
        key, value = self._random.choice(_KEYS), b"%d" % next(self._numbers)
        sets = [(self._orders.keys[key], value)]
        await self._order(
            "key write", "PUT", f"/v1/kv/{key}", value, sets=sets, face="consul", detail=value.decode()
        )

    async def read(self):
        machine = self._random.choice(self._world.machines)
        if self._random.random() < 0.6:
            await self._reads.read_key(machine, self._random.choice(_KEYS))
        else:
            await self._reads.read_list(machine, self._job().name, self._random)

    def _order(self, *arguments, **options):
        return self._world.credentials.order(self._agent(), *arguments, **options)

    def _agent(self):
        return self._world.any_agent(self._random)

    def _job(self):
        return self._random.choice(list(self._world.jobs.values()))

    def _version(self, job):
        return self._orders.versions[job.name], next(self._numbers)

    def _allocation(self):
        return self._random.choice([task.allocation_id for task in self._world.running] or [""])

    async def _node(self):
        answer = await ask(self._agent(), "GET", "/v1/nodes")
        return self._random.choice(answer.json or [None]) if answer.status == 200 else None

    def _outside_service(self, name_field):
        number = next(self._numbers)
        return {"ID": f"outside-{number}", name_field: OUTSIDE_SERVICE, "Port": 1000 + number}
