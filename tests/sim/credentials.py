"""The operator's tokens, which come and go, and what must hold of every request that carries one."""

from dataclasses import dataclass
from itertools import cycle

from muster.host.runtime import sleep
from muster.text.duration import SECOND
from tests.sim.client import ROOT, ask, order, send

ACTIONS = (
    "create_token",
    "delete_token",
    "rotate_token",
    "expiring_token",
    "delete_policy",
    "revoke_invitation",
)
_POLICY = "/v1/acl/policy/work"
_RULES = """
namespace "default" {
  policy = "write"
  variables { path "*" { capabilities = ["read", "write"] } }
}
node { policy = "write" }
operator { policy = "write" }
service_prefix "" { policy = "write" }
node_prefix "" { policy = "write" }
key_prefix "" { policy = "write" }
"""
_ANSWERED_BY_ANY_AGENT = ("/v1/agent/", "/v1/client/")  # One that is cut off goes by what it knew.


@dataclass(frozen=True)
class Issued:
    accessor: str
    secret: str
    expired_by: int | None  # By the simulator's clock.


class Credentials:
    def __init__(self, world):
        self._world, self._alive = world, world.orders.tokens
        self._random = world.random("credentials")
        self._issued = []

    async def open_cluster(self):
        """Before any node starts."""
        for server in cycle(self._world.servers):
            await sleep(SECOND // 4)
            await bootstrap(server)
            if (await self.put_policy()).status == 200 and (secret := await self._invite()):
                break
        for machine in self._world.machines:
            machine.join_secret = secret
        await self.create_token()

    def pick(self):
        """Mostly a recent one, which may have ended. None is the management token."""
        return self._random.choice([None, *self._issued[-2:]])

    async def order(self, machine, kind, method, target, *arguments, **options):
        """With any token, and with the management token if that one is refused."""
        if token := self.pick():
            asked_at = self._world.clock.now
            answer = await order(machine, kind, method, target, *arguments, token=token.secret, **options)
            if not target.startswith(_ANSWERED_BY_ANY_AGENT):
                self._judge(token, asked_at, answer, f"{method} {target} at {machine.name}")
            if answer.status != 403:
                return answer
            self._world.timeline.counts[
                "expired token" if b"expired" in answer.body else "refused token"
            ] += 1
        return await order(machine, kind, method, target, *arguments, **options)

    def has_ended(self, token, at):
        return self._alive[token.accessor].possible(since=at) == {None} or self._has_expired(token, at)

    async def create_token(self, ttl=0):
        body = {"Type": "client", "Policies": ["work"]} | ({"ExpirationTTL": ttl} if ttl else {})
        asked_at, restores = self._world.clock.now, self._world.orders.restores
        answer = await order(self._agent(), "token created", "PUT", "/v1/acl/token", body)
        if answer.status == 200 and restores == self._world.orders.restores:
            made = answer.json
            expired_by = self._world.clock.now + ttl if ttl else None
            self._issued.append(Issued(made["AccessorID"], made["SecretID"], expired_by))
            self._world.orders.note_token(made["AccessorID"], asked_at)

    async def expiring_token(self):
        await self.create_token(ttl=self._random.randint(1, 6) * SECOND)

    async def delete_token(self):
        if token := self.pick():
            sets = [(self._alive[token.accessor], None)]
            await order(
                self._agent(), "token deleted", "DELETE", f"/v1/acl/token/{token.accessor}", sets=sets
            )

    async def rotate_token(self):
        await self.delete_token()
        await self.create_token()

    async def delete_policy(self):
        await order(self._agent(), "policy deleted", "DELETE", _POLICY)
        await sleep(self._random.randrange(3 * SECOND))
        await self.put_policy()

    async def put_policy(self):
        return await order(self._agent(), "policy written", "PUT", _POLICY, {"Name": "work", "Rules": _RULES})

    async def revoke_invitation(self):
        answer = await ask(self._agent(), "GET", "/v1/acl/tokens")
        for each in answer.json if answer.status == 200 else ():
            if each["Type"] == "join":
                await order(
                    self._agent(), "join token deleted", "DELETE", f"/v1/acl/token/{each['AccessorID']}"
                )

    async def invite_again(self, machine):
        """A wiped machine is a new node."""
        if secret := await self._invite():
            machine.join_secret = secret
            machine.kill_agent()
            machine.start_agent()
            await sleep(3 * SECOND)

    async def _invite(self):
        target = "/v1/acl/identity/client-introduction-token"
        answer = await order(self._agent(), "join token created", "PUT", target, {})
        return answer.json["JWT"] if answer.status == 200 else ""

    def _judge(self, token, asked_at, answer, what):
        timeline = self._world.timeline
        if answer.status == 200 and self.has_ended(token, asked_at):
            timeline.fail("door", f"{what} was done with the token {token.accessor}, which had ended")
        is_valid = token.expired_by is None and self._alive[token.accessor].possible(since=asked_at) == {True}
        if answer.status == 403 and b"not found" in answer.body and is_valid:
            timeline.fail("door", f"{what} did not find the token {token.accessor}, which is valid")

    def _has_expired(self, token, at):
        is_time_true = not self._world.timeline.counts["clock jump"]
        return is_time_true and token.expired_by is not None and token.expired_by <= at

    def _agent(self):
        return self._world.any_agent(self._random)


async def bootstrap(server):
    """Refused if it has been done."""
    await send(server, "PUT", "/v1/acl/bootstrap", {"BootstrapSecret": ROOT})
