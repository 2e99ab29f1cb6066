"""Asks an agent as an HTTP client would, and notes what it ordered."""

import asyncio
from typing import NamedTuple

import msgspec

from muster.api.messages import Request, Stream
from muster.rpc.calls import CallError
from muster.text.duration import SECOND
from tests.sim.loop import resolve

ROOT = "5eed5eed-5eed-4eed-8eed-5eed5eed5eed"  # The management token's secret.


class Answer(NamedTuple):
    status: int  # 0 if none came.
    headers: dict = {}  # noqa: RUF012
    body: bytes = b""

    @property
    def json(self):
        return msgspec.json.decode(self.body)


async def ask(machine, *request, **options):
    """No client is answered by the empty cluster that stands in for a lost store."""
    world, store = machine.world, machine.world.etcd_prefix
    answer = Answer(0) if world.is_closed else await send(machine, *request, **options)
    return answer if world.etcd_prefix == store else Answer(0)


async def send(machine, method, target, body=b"", *, face="nomad", token=ROOT, patience=12 * SECOND):
    """A frozen agent takes the request when it wakes. One that is awake drops it if the client leaves."""
    if machine.api is None:
        return Answer(0)
    answer = machine.api.consul.answer if face == "consul" else machine.api.answer
    content = body if isinstance(body, bytes) else msgspec.json.encode(body)
    request = Request(method=method, target=target, headers={"x-nomad-token": token}, body=content)
    done, process = asyncio.get_running_loop().create_future(), machine.process
    handler = process.create_task(handle(answer, request, done))
    machine.callers[done] = None
    try:
        async with asyncio.timeout(patience / SECOND):
            return await done or Answer(0)
    except TimeoutError:
        process.call_soon(handler.cancel)
        return Answer(0)
    finally:
        del machine.callers[done]


async def handle(answer, request, done):
    response = await answer(request)
    body = response.body
    if isinstance(body, Stream):
        try:
            body = b"".join([chunk async for chunk in body.chunks])
        except CallError:
            return resolve(done)
        finally:
            await response.body.aclose()
    return resolve(done, Answer(response.status, response.headers, body))


async def order(machine, kind, method, target, body=b"", *, sets=(), face="nomad", detail="", token=ROOT):
    """`sets` has a register and its new value for each thing that this changes."""
    timeline = machine.world.timeline
    if machine.api is None or machine.world.is_closed:
        return Answer(0)
    writes = [(register, register.issue(*values)) for register, *values in sets]
    timeline.note("operator", f"{kind} at {machine.name}: {method} {target} {detail}")
    answer = await ask(machine, method, target, body, face=face, token=token)
    for register, write in writes:
        if answer.status == 200:
            register.settle(write, is_made=True)
        elif 400 <= answer.status < 500:
            register.withdraw(write)
    if answer.status == 200:
        timeline.note("operator", f"{kind} is done: {target} {detail}", kind)
    else:
        cause = f"{answer.status} {answer.body.decode()}" if answer.status else "no answer"
        timeline.note("operator", f"{kind} got {cause}: {target} {detail}")
    return answer
