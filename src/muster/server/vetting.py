"""What a connection to the rpc port has proved about whoever made it."""

import hmac

from muster.control.joining import Proof
from muster.model.peer import Peer
from muster.model.token import digest_of
from muster.rpc.messages import Hello
from muster.rpc.transport import Certified
from muster.store.council import Council


def server_with(council: Council, secret: str) -> Peer | None:
    """The living server whose secret this is."""
    digest = digest_of(secret)
    found = [
        each for each in (council.own, *council.members) if hmac.compare_digest(each.secret_digest, digest)
    ]
    return found[0] if found and secret else None


def is_server(council: Council, certified: Certified, secret: str, name: str, *, is_closed: bool) -> bool:
    """A client's certificate counts against it, whatever else it shows."""
    if certified:
        return certified == "server"
    return not is_closed or ((server := server_with(council, secret)) is not None and server.name == name)


def proof_of(council: Council, certified: Certified, hello: Hello) -> Proof:
    return Proof(
        secret_digest=digest_of(hello.secret),
        join_digest=digest_of(hello.join_secret) if hello.join_secret else "",
        is_certified=bool(certified),
        is_server=is_server(council, certified, hello.join_secret, hello.profile.name, is_closed=True),
    )
