"""Signs workloads' identities, and tells whose one is."""

from typing import NamedTuple

from muster.identity.keyring import Keyring
from muster.model.access import Workload
from muster.model.identity_query import IdentityQuery
from muster.model.query import Answer
from muster.model.secret_query import Withheld
from muster.state.state import State


class Claimant(NamedTuple):
    allocation_id: str
    task: str
    expiration_time: int  # 0 is never.


def claimant_of(state: State, token: str) -> Claimant | None:
    """None unless one of the cluster's keys has signed it for Muster's own API. It may have expired."""
    return None


def answer_identity(
    state: State, keyring: Keyring, now: int, node_id: str, workload: Workload, query: IdentityQuery
) -> Answer:
    return (Withheld("no identity can be signed"),)
