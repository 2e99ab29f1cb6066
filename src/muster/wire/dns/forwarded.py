"""Queries to a recursor, and its replies."""

import struct

from muster.wire.dns.codes import (
    AAAA,
    CHECKING_DISABLED,
    CNAME,
    HEADER,
    MAX_UDP_BYTES,
    OPCODE,
    RECORD_FIELDS,
    RECURSION_DESIRED,
    RESPONSE,
    TRUNCATED,
    A,
)
from muster.wire.dns.finding import Record
from muster.wire.dns.names import read_name
from muster.wire.dns.query import Query
from muster.wire.dns.reply import Body, encode_reply, opt_record

_MAX_RECORDS = 64
_ADDRESS_BYTES = {A: 4, AAAA: 16}


def encode_query(query: Query, query_id: int) -> bytes:
    """The client's EDNS options stay behind: they were meant for this server."""
    flags = query.flags & (RECURSION_DESIRED | CHECKING_DISABLED)
    opt = opt_record(min(query.edns_size, MAX_UDP_BYTES), query.edns_flags) if query.edns_size else b""
    return HEADER.pack(query_id, flags, 1, 0, 0, 1 if opt else 0) + query.question + opt


def is_reply_to(query: Query, query_id: int, message: bytes) -> bool:
    question = message[HEADER.size : HEADER.size + len(query.question)]
    if question[:-4].lower() != query.name or question[-4:] != query.question[-4:]:
        return False
    reply_id, flags, questions, *_ = HEADER.unpack_from(message)
    return bool(reply_id == query_id and flags & (RESPONSE | OPCODE) == RESPONSE and questions == 1)


def flags_of(reply: bytes) -> int:
    return int.from_bytes(reply[2:4])


def relayed(query: Query, reply: bytes, max_bytes: int) -> bytes:
    """The recursor's reply, as one to the client's own query."""
    if len(reply) > max_bytes:
        return encode_reply(query, Body(flags_of(reply) | TRUNCATED), 0)
    records = reply[HEADER.size + len(query.question) :]
    return query.id.to_bytes(2) + reply[2 : HEADER.size] + query.question + records


def address_records_in(query: Query, reply: bytes) -> list[Record]:
    """The aliases and addresses among its answers. None at all if it is malformed."""
    records, at = [], HEADER.size + len(query.question)
    try:
        for _ in range(min(HEADER.unpack_from(reply)[3], _MAX_RECORDS)):
            owner, at = read_name(reply, at)
            record_type, _, ttl, length = RECORD_FIELDS.unpack_from(reply, at)
            at += RECORD_FIELDS.size
            data = reply[at : at + length]
            if record_type == CNAME:
                records.append(Record(owner, CNAME, ttl, read_name(reply, at)[0]))
            elif record_type == query.type and len(data) == _ADDRESS_BYTES.get(record_type):
                records.append(Record(owner, record_type, ttl, data))
            at += length
    except (IndexError, ValueError, struct.error):
        return []
    return records
