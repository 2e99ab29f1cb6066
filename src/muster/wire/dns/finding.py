"""What is known about a name, before it is shuffled and cut to the size of a reply."""

from msgspec import Struct

from muster.wire.dns.codes import HEADER, INTERNET, NOERROR, POINTER, RECORD_FIELDS

ASKED = (POINTER | HEADER.size).to_bytes(2)  # As an owner: the question's name, in its own letter case.


class Record(Struct, frozen=True, gc=False):
    owner: bytes
    type: int
    ttl: int
    data: bytes

    def encode(self) -> bytes:
        return self.owner + self.after_owner()

    def after_owner(self) -> bytes:
        return RECORD_FIELDS.pack(self.type, INTERNET, self.ttl, len(self.data)) + self.data


class Finding(Struct, frozen=True, kw_only=True):
    status: int = NOERROR
    aliases: tuple[Record, ...] = ()  # They lead to the answers, so they come first and in order.
    answers: tuple[Record, ...] = ()
    answer_limit: int = 0  # 0 is none. Leaving out the rest is no truncation.
    authority: tuple[Record, ...] = ()
    # The addresses of the names at which SRV and NS records point.
    addresses: dict[bytes, tuple[Record, ...]] = {}
    is_absence: bool = False  # It says that the catalog lacks the name, which only a current one can tell.
