"""Makes the kernel forget an address's flows, which outlive the rules that led them there. It blocks."""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress

_NETFILTER = 12
_GET, _DELETE = 0x101, 0x102
_REQUEST, _ACKNOWLEDGE, _DUMP = 0x1, 0x4, 0x300
_ERROR, _DONE = 2, 3
_ORIGINAL, _REPLY, _ID, _ZONE = 1, 2, 12, 18  # A flow's attributes.
_ADDRESSES = _SOURCE = 1  # Within a direction, and within that.
_KIND_BITS = 0x3FFF
_MESSAGE, _ATTRIBUTE = struct.Struct("=IHHII"), struct.Struct("=HH")
_IPV4 = bytes([socket.AF_INET, 0, 0, 0])
_TIMEOUT_SECONDS = 10


def forget_flows(address: str) -> None:
    packed = socket.inet_aton(address)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETFILTER) as link:
        link.settimeout(_TIMEOUT_SECONDS)
        flows = [_attributes(each[len(_IPV4) :]) for each in _ask(link, _GET, _DUMP, b"") if packed in each]
        for flow in flows:
            if packed in (_source(flow[_ORIGINAL]), _source(flow[_REPLY])):
                key = b"".join(flow.get(kind, b"") for kind in (_ORIGINAL, _ID, _ZONE))
                with suppress(FileNotFoundError):  # It has just expired.
                    list(_ask(link, _DELETE, _ACKNOWLEDGE, key))


def _source(direction: bytes) -> bytes:
    addresses = _attributes(direction[_ATTRIBUTE.size :])[_ADDRESSES]
    return _attributes(addresses[_ATTRIBUTE.size :])[_SOURCE][_ATTRIBUTE.size :]


def _ask(link: socket.socket, kind: int, flags: int, attributes: bytes) -> Iterator[bytes]:
    body = _IPV4 + attributes
    link.send(_MESSAGE.pack(_MESSAGE.size + len(body), kind, _REQUEST | flags, 0, 0) + body)
    while True:
        batch, offset = link.recv(2**16), 0
        while offset < len(batch):
            length, answer, *_ = _MESSAGE.unpack_from(batch, offset)
            content = batch[offset + _MESSAGE.size : offset + length]
            if answer == _ERROR and (number := -struct.unpack_from("=i", content)[0]):
                raise OSError(number, os.strerror(number))
            if answer in (_ERROR, _DONE):
                return
            yield content
            offset += _aligned(length)


def _attributes(data: bytes) -> dict[int, bytes]:
    """By kind, each with its header and padding."""
    found, offset = {}, 0
    while offset < len(data):
        length, kind = _ATTRIBUTE.unpack_from(data, offset)
        found[kind & _KIND_BITS] = data[offset : offset + _aligned(length)]
        offset += _aligned(length)
    return found


def _aligned(length: int) -> int:
    return (length + 3) & ~3
