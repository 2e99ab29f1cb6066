"""Faults of tasks, agents, disks and clocks."""

import asyncio

from muster.host.runtime import sleep
from muster.model.process import Exit
from muster.text.duration import HOUR, MILLISECOND, SECOND
from tests.sim.faults.base import Faults
from tests.sim.loop import resolve


class MachineFaults(Faults):
    async def crash_task(self):
        if tasks := self._world.running:
            task = self._random.choice(tasks)
            task.machine.driver.end(task, Exit(code=1), "task crash")

    async def fail_check(self):
        if tasks := [
            task
            for task in self._world.running
            if task.name == "main" and self._world.jobs[task.job].has_check
        ]:
            task = self._random.choice(tasks)
            self._note(task.machine.name, f"{task} fails its check", "failing check")
            task.is_sick = task.was_sick = True
            await self._last()
            task.is_sick = False

    async def crash_agent(self):
        with self._take("agent") as machine:
            if machine:
                await self._crash(machine, "agent crash")

    async def crash_at_write(self):
        """Just before one of its next writes is durable, or just after. A call to a driver is one too."""
        with self._take("agent") as machine:
            if not machine:
                return
            due, left = asyncio.get_running_loop().create_future(), self._random.randint(1, 6)

            def count_down(duration):
                nonlocal left
                if not (left := left - 1):
                    delay = self._random.choice((0, duration + self._random.randrange(MILLISECOND // 4)))
                    self._world.clock.after(delay, resolve, due, True)

            machine.disk.on_write = count_down
            self._world.clock.after(self._storm.end - self._world.clock.now, resolve, due, False)
            if await due:
                await self._crash(machine, "crash at a write")

    async def freeze(self):
        await self._freeze()

    async def fail_disk(self):
        await self._spoil_disk("is_failing", "failing disk")

    async def slow_disk(self):
        await self._spoil_disk("is_slow", "slow disk")

    async def reboot(self):
        with self._take("agent") as machine:
            if machine:
                self._note(machine.name, "loses power", "reboot")
                machine.power_off()
                await self._last()
                machine.power_on()
                machine.start_agent()

    async def wipe(self):
        with self._take("agent", [each for each in self._world.nodes if not each.is_server]) as machine:
            if not machine:
                return
            is_off = self._random.random() < 0.4
            self._note(machine.name, f"{'loses power' if is_off else 'is killed'} and is wiped", "wiped node")
            (machine.power_off if is_off else machine.kill_agent)()
            await sleep(50 * MILLISECOND)
            machine.wipe()
            orders = self._world.orders
            for key in [key for key, owner in orders.owners.items() if owner is machine]:
                orders.owned[key].settle(orders.owned[key].issue(None), is_made=False)
            await self._last()
            if is_off:
                machine.power_on()
            machine.start_agent()

    async def set_clock(self):
        machine = self._random.choice(self._world.machines)
        machine.skew = int(self._random.uniform(-1, 1) * self._random.choice((5 * SECOND, HOUR, 100 * HOUR)))
        if machine.is_server:
            self._storm.latest_skew = max(self._storm.latest_skew, machine.skew)
            self._world.orders.hastens_collection = True
        self._note(machine.name, f"its wall clock is off by {machine.skew // SECOND} s", "clock jump")

    async def _spoil_disk(self, flag, kind):
        with self._take("disk") as machine:
            if machine:
                self._note(machine.name, f"has a {kind}", kind)
                setattr(machine.disk, flag, True)
                await self._last()
                setattr(machine.disk, flag, False)
                self._note(machine.name, "has a sound disk")
