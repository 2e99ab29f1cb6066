"""Checks, and a server's attempts to connect, answered by the fake tasks."""

from muster.host.runtime import sleep
from muster.lifecycle.observations import Probed


class Prober:
    def __init__(self, machine):
        self._machine = machine
        self._network = machine.network

    async def probe(self, check_id, check, host, port):
        await sleep(self._network.latency())
        task = self._network.machines[f"{host}:4647"].driver.listener(port)
        if task is None:
            return Probed(check_id, "critical", "connection refused")
        return (
            Probed(check_id, "critical", "sick", 500)
            if task.is_sick
            else Probed(check_id, "passing", "ok", 200)
        )

    async def knock(self, endpoint, timeout_ns):
        host, _, port = endpoint.rpartition(":")
        target = self._network.machines[f"{host}:4647"]
        if not self._network.joins(self._machine, target):
            await sleep(timeout_ns)
            return "timed out"
        await sleep(self._network.latency())
        return "answered" if target.driver.listener(int(port)) else "refused"
