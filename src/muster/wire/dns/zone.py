"""The records of one domain, from the catalog's entries and nodes."""

import re
import struct
from collections.abc import Iterable, Mapping, Sequence

from muster.model.entry import Entry, Place
from muster.wire.dns.codes import AAAA, ANY, CNAME, NOERROR, NS, NXDOMAIN, PTR, SOA, SRV, TXT, A
from muster.wire.dns.finding import ASKED, Finding, Record
from muster.wire.dns.names import encode_address, encode_name
from muster.wire.dns.settings import DnsSettings

_MAX_NAME_SERVERS = 3
_MAX_STRING_BYTES = 255
_MAX_TEXT_BYTES = 60_000
_PRIORITY = 1


class Zone:
    def __init__(self, settings: DnsSettings, domain: str, datacenter: str, serial: int) -> None:
        self._settings, self._domain, self._datacenter, self._serial = settings, domain, datacenter, serial

    def nothing(self, status: int = NOERROR, *, is_absence: bool = False) -> Finding:
        return Finding(status=status, authority=(self._soa(),), is_absence=is_absence)

    def service(self, name: str, tag: str, entries: Sequence[Entry], asked: int) -> Finding:
        """If it has only names for addresses, each of the finding's aliases is one to choose from."""
        healthy = self._healthy(
            each for each in entries if not tag or any(tag == own.lower() for own in each.offer.tags)
        )
        if not healthy:
            return self.nothing(NXDOMAIN, is_absence=not entries)
        ttl = self._settings.service_seconds(name)
        if asked == SRV:
            return self._locations(healthy, ttl)
        packed = dict.fromkeys(address for each in healthy for address in _addresses_of_entry(each))
        if not packed:
            return self._aliases((each.address for each in healthy), ttl)
        return self._answers(_address_records(packed, asked, ttl), self._settings.a_record_limit)

    def node(self, place: Place | None, asked: int) -> Finding:
        if place is None:
            return self.nothing(NXDOMAIN, is_absence=True)
        ttl, packed = self._settings.node_seconds, _addresses_of_place(place)
        if not packed and asked != TXT:
            return self._aliases([place.address], ttl)
        meta = place.meta.items() if asked in (TXT, ANY) else ()
        texts = tuple(Record(ASKED, TXT, ttl, _text(key, value)) for key, value in meta)
        return self._answers(_address_records(packed, asked, ttl) + texts)

    def address(self, packed: bytes, asked: int) -> Finding:
        return self._answers(_address_records([packed], asked, self._settings.node_seconds))

    def authority(self, servers: Sequence[Entry], asked: int) -> Finding:
        """For a question of type SOA or NS."""
        ttl = self._settings.node_seconds
        places = [each.place for each in self._healthy(servers)][:_MAX_NAME_SERVERS]
        addresses = {
            target: _address_records(_addresses_of_place(place), ANY, ttl)
            for place in places
            if (target := self._target_of_place(place))
        }
        records = tuple(Record(encode_name(self._domain), NS, ttl, target) for target in addresses)
        if asked == SOA:
            return Finding(answers=(self._soa(),), authority=records, addresses=addresses)
        return Finding(answers=records, addresses=addresses) if records else self.nothing()

    def pointer(self, kind: str, names: Iterable[str]) -> Finding | None:
        """To the first of these nodes or services whose name DNS can hold."""
        target = next(filter(None, (self._name(name, kind) for name in names)), None)
        return Finding(answers=(Record(ASKED, PTR, 0, target),)) if target else None

    def _healthy(self, entries: Iterable[Entry]) -> list[Entry]:
        good = ("passing",) if self._settings.only_passing else ("passing", "warning")
        return [each for each in entries if each.health in good]

    def _answers(self, records: tuple[Record, ...], limit: int = 0) -> Finding:
        return Finding(answers=records, answer_limit=limit) if records else self.nothing()

    def _aliases(self, addresses: Iterable[str], ttl: int) -> Finding:
        targets = dict.fromkeys(filter(None, map(encode_name, addresses)))
        aliases = tuple(Record(ASKED, CNAME, ttl, target) for target in targets)
        return Finding(aliases=aliases) if aliases else self.nothing()

    def _locations(self, entries: list[Entry], ttl: int) -> Finding:
        records: dict[tuple[bytes, int], Record] = {}
        addresses: dict[bytes, tuple[Record, ...]] = {}
        for entry in entries:
            offer = entry.offer
            # The name of a real Consul's node may lead to a Muster agent, at another address.
            if not offer.address and not entry.is_mirrored:
                target, packed = self._target_of_place(entry.place), _addresses_of_place(entry.place)
            elif own := encode_address(entry.address):
                target, packed = self._name(own.hex(), "addr"), [own]
            else:
                target, packed = encode_name(entry.address), []
            if not target or not 0 <= offer.port <= 0xFFFF:
                continue
            weight = offer.weights.passing if entry.health == "passing" else offer.weights.warning
            data = struct.pack("!3H", _PRIORITY, max(0, min(weight, 0xFFFF)), offer.port) + target
            records.setdefault((target, offer.port), Record(ASKED, SRV, ttl, data))
            if target not in addresses:
                addresses[target] = _address_records(packed, ANY, ttl)
        return Finding(answers=tuple(records.values()), addresses=addresses) if records else self.nothing()

    def _target_of_place(self, place: Place) -> bytes:
        if packed := encode_address(place.address):
            return self._name(place.name, "node") or self._name(packed.hex(), "addr")
        return encode_name(place.address)  # A target may not be an alias.

    def _name(self, name: str, kind: str) -> bytes:
        return encode_name(f"{name}.{kind}.{self._datacenter}.{self._domain}")

    def _soa(self) -> Record:
        soa, domain = self._settings.soa, self._domain
        numbers = struct.pack("!5I", self._serial % 2**32, soa.refresh, soa.retry, soa.expire, soa.min_ttl)
        data = encode_name(f"ns.{domain}") + encode_name(f"hostmaster.{domain}") + numbers
        return Record(encode_name(domain), SOA, soa.min_ttl, data)


def _addresses_of_entry(entry: Entry) -> list[bytes]:
    offer = entry.offer
    if not offer.address:
        return _addresses_of_place(entry.place)
    return _addresses(offer.address, {tag: each.address for tag, each in offer.tagged_addresses.items()})


def _addresses_of_place(place: Place) -> list[bytes]:
    return _addresses(place.address, place.tagged_addresses)


def _addresses(main: str, tagged: Mapping[str, str]) -> list[bytes]:
    """One of each family: a tagged address adds the family that the main one lacks."""
    own = encode_address(main)
    if not own:
        return []
    other = encode_address(tagged.get("lan_ipv6" if len(own) == 4 else "lan_ipv4", ""))
    return [own, other] if other and len(other) != len(own) else [own]


def _address_records(addresses: Iterable[bytes], asked: int, ttl: int) -> tuple[Record, ...]:
    typed = ((A if len(packed) == 4 else AAAA, packed) for packed in addresses)
    return tuple(Record(ASKED, own, ttl, packed) for own, packed in typed if asked in (own, ANY))


def _text(key: str, value: str) -> bytes:
    """As RFC 1464 writes an attribute. A key that starts with "rfc1035-" asks for the bare value."""
    if not key.lower().startswith("rfc1035-"):
        value = re.sub("[`=]", r"`\g<0>", key) + "=" + value.replace("`", "``")
    content = value.encode(errors="replace")[:_MAX_TEXT_BYTES]
    strings = (content[at : at + _MAX_STRING_BYTES] for at in range(0, len(content) or 1, _MAX_STRING_BYTES))
    return b"".join(bytes([len(string)]) + string for string in strings)
