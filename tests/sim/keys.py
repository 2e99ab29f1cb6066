"""The cluster's keys, which the operator rotates and deletes, and what the tasks need them for."""

from functools import cache
from itertools import count

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from muster.identity.root_key import RootKey
from tests.sim.client import ask, order

ACTIONS = ("rotate_key", "delete_key", "write_variable")
ROOT_KEY = RootKey((bytes(32),))
_KEYRING = "/v1/operator/keyring"


@cache
def signing_key():
    """Of two well-known primes, so it costs nothing and is the same in every process."""
    p, q, e = 2**1024 - 105, 2**1024 - 179, 65537
    d = pow(e, -1, (p - 1) * (q - 1))
    numbers = rsa.RSAPrivateNumbers(
        p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), rsa.RSAPublicNumbers(e, p * q)
    )
    return numbers.private_key().private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())


class Keys:
    def __init__(self, world):
        self._world = world
        self._random = world.random("keys")
        self._numbers = count(1)

    async def rotate_key(self):
        query = self._random.choice(("now=true", "now=true&full=true", f"publish_time={self._soon()}"))
        await order(self._world.any_agent(self._random), "key rotated", "PUT", f"{_KEYRING}/rotate?{query}")

    async def delete_key(self):
        """By force too, which loses the variables that it encrypts. Running tasks must not notice."""
        await self.rotate_key()
        answer = await ask(self._world.any_agent(self._random), "GET", f"{_KEYRING}/keys")
        if answer.status == 200 and (old := [each for each in answer.json if each["State"] != "active"]):
            key_id, query = self._random.choice(old)["KeyID"], self._random.choice(("", "?force=true"))
            target = f"{_KEYRING}/key/{key_id}{query}"
            await order(self._world.any_agent(self._random), "key deleted", "DELETE", target)

    async def write_variable(self, job=None):
        world = self._world
        job, value = job or self._random.choice(list(world.jobs.values())), f"v{next(self._numbers)}"
        await world.credentials.order(
            world.any_agent(self._random),
            "variable written",
            "PUT",
            f"/v1/var/nomad/jobs/{job.name}",
            {"Items": {"value": value}},
            sets=[(world.orders.variables[job.name], value)],
            detail=value,
        )

    def _soon(self):
        return max(each.wall() for each in self._world.servers) + self._random.randrange(3 * 10**9)
