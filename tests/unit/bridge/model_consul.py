"""A model of Consul's catalog behind a network that loses and reorders calls."""

import asyncio
import copy
import json
from contextlib import suppress

import msgspec

from muster.bridge.consul import Answer, ConsulError
from muster.text.duration import SECOND


class ModelConsul:
    """`fate(body)` is how long a write takes to arrive (None if never), and whether it is answered."""

    def __init__(self):
        self.nodes = {}  # By name: the node, its services by id, and its checks by id.
        self.index = 1
        self.sent = []
        self.fate = lambda body: (0.005, True)
        self.is_refused = self.is_hidden = lambda service: False
        self.loses_read = lambda: False
        self.is_blind = False  # The token may read no node.
        self.tells_of_hidden = False  # As from Consul 1.11 on.
        self._changed = asyncio.Event()

    async def read(self, path, query=None, *, after=0, wait=0):
        await asyncio.sleep(0.001)
        with suppress(TimeoutError):
            async with asyncio.timeout(wait / SECOND):
                while self.index <= after:
                    await self._changed.wait()
        services = self.nodes.get(path.rpartition("/")[2], (None, {}, {}))[1].values()
        is_filtered = self.tells_of_hidden and any(map(self.is_hidden, services))
        answer = Answer(json.dumps(self._found(path)).encode(), self.index, is_filtered)
        await asyncio.sleep(0.001)
        if self.loses_read():
            raise ConsulError("lost")
        return answer

    async def write(self, path, body):
        body = json.loads(msgspec.json.encode(body))
        self.sent.append(body)
        if self.is_refused(body.get("Service", {})):
            raise ConsulError("Permission denied", 403)
        delay, is_answered = self.fate(body)
        if delay is not None:
            asyncio.get_running_loop().call_later(delay, self.apply, body)
        await asyncio.sleep(delay + 0.001 if is_answered else 10)
        if not is_answered:
            raise ConsulError("no answer")
        return Answer(b"true")

    def apply(self, body):
        name = body["Node"]
        if "Address" in body:
            _, services, checks = self.nodes.get(name, (None, {}, {}))
            node = {"Node": name, "Address": body["Address"], "Meta": body.get("NodeMeta")}
            self.nodes[name] = (node, services, checks)
            if service := body.get("Service"):
                services[service["ID"]] = copy.deepcopy(service)
            if check := body.get("Check"):
                checks[check["CheckID"]] = dict(check)
        elif "ServiceID" not in body:
            self.nodes.pop(name, None)
        elif name in self.nodes:
            _, services, checks = self.nodes[name]
            services.pop(body["ServiceID"], None)
            for key in [key for key, each in checks.items() if each.get("ServiceID") == body["ServiceID"]]:
                del checks[key]
        self.touch()

    def touch(self):
        self.index += 1
        self._changed.set()
        self._changed.clear()

    def _found(self, path):
        if self.is_blind:
            return None if "/catalog/node/" in path else []
        if path == "/v1/catalog/service/consul":
            return [{"ServiceMeta": None}]
        kind, _, name = path.removeprefix("/v1/").rpartition("/")
        node, services, checks = self.nodes.get(name, (None, {}, {}))
        if kind == "catalog/node":
            shown = {key: each for key, each in services.items() if not self.is_hidden(each)}
            return node and {"Node": node, "Services": shown}
        return list(checks.values()) if kind == "health/node" else [each[0] for each in self.nodes.values()]
