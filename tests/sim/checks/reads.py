"""What must hold of every default read, whichever agent is asked and whichever server leads."""

from tests.sim.client import ask

_LISTS = (
    ("nomad", "/v1/service/{}"),
    ("nomad", "/v1/jobs"),
    ("nomad", "/v1/allocations"),
    ("consul", "/v1/health/service/{}"),
    ("consul", "/v1/catalog/services"),
)


class Reads:
    def __init__(self, world):
        self._world = world
        self._indexes = {}  # By target: the highest that an answer has had.

    async def read_key(self, machine, key):
        asked_at, register = self._world.clock.now, self._world.orders.keys[key]
        answer = await self._read(machine, "consul", f"/v1/kv/{key}?raw")
        if answer.status in (200, 404):
            value = answer.body if answer.status == 200 else None
            if value not in (possible := register.possible(since=asked_at)):
                message = (
                    f"{machine.name} gave {value} for key {key}, and not one of {sorted(map(str, possible))}"
                )
                self._world.timeline.fail("stale read", message)

    async def read_list(self, machine, service, random):
        face, target = random.choice(_LISTS)
        await self._read(machine, face, target.format(service))

    async def _read(self, machine, face, target):
        timeline, least = self._world.timeline, self._indexes.get(target, 0)
        answer = await ask(machine, "GET", target, face=face)
        timeline.trace(answer.body)
        if answer.status in (200, 404):
            timeline.counts["default read"] += 1
            index = int(answer.headers[f"X-{face.title()}-Index"])
            if index < least:
                timeline.fail("stale read", f"{machine.name} gave index {index} for {target}, after {least}")
            self._indexes[target] = max(index, self._indexes.get(target, 0))
        return answer
