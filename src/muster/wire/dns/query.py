"""Reads a query, in time that is bounded whatever its bytes claim."""

import struct

from msgspec import Struct

from muster.wire.dns.codes import (
    DNSSEC_OK,
    FORMERR,
    HEADER,
    MAX_LABEL_BYTES,
    MAX_NAME_BYTES,
    NOTIMP,
    OPCODE,
    OPT,
    PAIR,
    PLAIN_UDP_BYTES,
    RECORD_FIELDS,
    RECURSION_DESIRED,
    RESPONSE,
)
from muster.wire.dns.names import read_name

MAX_QUERY_BYTES = 1500
_MAX_ADDITIONAL = 2  # An OPT record and a signature.


class BadQueryError(Exception):
    def __init__(self, reply: bytes) -> None:
        self.reply = reply  # Empty if none may be sent.


class Query(Struct, gc=False):
    id: int
    flags: int
    question: bytes  # As it was asked, with its type and class.
    name: bytes  # In lower case.
    type: int
    network_class: int
    edns_size: int = 0  # 0 without EDNS.
    edns_version: int = 0
    edns_flags: int = 0


def read_query(message: bytes) -> Query:
    """Raises BadQueryError."""
    if len(message) < HEADER.size:
        raise BadQueryError(b"")
    query_id, flags, questions, answers, authorities, additional = HEADER.unpack_from(message)
    if flags & RESPONSE:
        raise BadQueryError(b"")  # Two servers would otherwise answer each other for ever.
    if flags & OPCODE:
        raise _rejection(query_id, flags, NOTIMP)
    if (
        questions != 1
        or answers
        or authorities
        or additional > _MAX_ADDITIONAL
        or len(message) > MAX_QUERY_BYTES
    ):
        raise _rejection(query_id, flags, FORMERR)
    try:
        at = 12
        while length := message[at]:
            # That includes a pointer, for which nothing comes before the question.
            if length > MAX_LABEL_BYTES:
                raise _rejection(query_id, flags, FORMERR)
            at += 1 + length
        # No length of a label is the code of a letter, so the name is lowered as a whole.
        name, end = message[12 : at + 1].lower(), at + 5
        query = Query(query_id, flags, message[12:end], name, *PAIR.unpack_from(message, at + 1))
        for _ in range(additional):
            end = _read_additional(message, end, query)
    except (IndexError, ValueError, struct.error):
        raise _rejection(query_id, flags, FORMERR) from None
    if end != len(message) or len(name) > MAX_NAME_BYTES:
        raise _rejection(query_id, flags, FORMERR)
    return query


def _read_additional(message: bytes, at: int, query: Query) -> int:
    owner, at = read_name(message, at)
    record_type, size, details, length = RECORD_FIELDS.unpack_from(message, at)
    at += RECORD_FIELDS.size
    end: int = at + length
    if record_type == OPT:
        while at < end:
            at += PAIR.size + PAIR.unpack_from(message, at)[1]
        if at != end or query.edns_size or owner != b"\0":
            raise ValueError("the OPT record is malformed, or not the only one")
        query.edns_size = max(size, PLAIN_UDP_BYTES)
        query.edns_version = details >> 16 & 0xFF
        query.edns_flags = details & DNSSEC_OK
    return end


def _rejection(query_id: int, flags: int, status: int) -> BadQueryError:
    echoed = flags & (OPCODE | RECURSION_DESIRED)
    return BadQueryError(HEADER.pack(query_id, RESPONSE | echoed | status, 0, 0, 0, 0))
