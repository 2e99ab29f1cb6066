"""What an agent owns, and how each request changes that. It does no I/O."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from muster.control.refusal import RefusedError
from muster.model.entry import Offer
from muster.model.moment import Random
from muster.model.outside import CheckDefinition, Definition

MAX_SERVICES = 1_000
MAX_CHECKS = 2_000
MAX_DEFINITION_BYTES = 8 << 20  # Of all together. With their outputs they have to fit in one message.


class HeldService(Struct, frozen=True, kw_only=True):
    offer: Offer
    serial: int
    file: str = ""
    size: int


class HeldCheck(Struct, frozen=True, kw_only=True):
    definition: CheckDefinition
    serial: int
    file: str = ""
    size: int


@dataclass
class Holdings:
    services: dict[str, HeldService] = field(default_factory=dict)
    checks: dict[str, HeldCheck] = field(default_factory=dict)

    def copy(self) -> "Holdings":
        return Holdings(dict(self.services), dict(self.checks))

    def add(self, definition: Definition, random: Random, *, replace_checks: bool = False) -> None:
        """Each registration gets a new serial, so that a deletion of an earlier one cannot take it."""
        offer, file = definition.offer, definition.file
        if offer:
            if replace_checks:
                self.checks = {
                    key: each
                    for key, each in self.checks.items()
                    if each.definition.service_id != offer.id or each.definition.type == "maintenance"
                }
            self.services[offer.id] = HeldService(
                offer=offer, serial=_serial(random), file=file, size=_size(offer)
            )
        for check in definition.checks:
            self.checks[check.id] = HeldCheck(
                definition=check, serial=_serial(random), file=file, size=_size(check)
            )

    def drop_service(self, service_id: str) -> None:
        self.services.pop(service_id, None)
        self.checks = {
            key: each for key, each in self.checks.items() if each.definition.service_id != service_id
        }

    def drop_serials(self, serials: Iterable[int]) -> None:
        buried = set(serials)
        for service_id in [key for key, each in self.services.items() if each.serial in buried]:
            self.drop_service(service_id)
        self.checks = {key: each for key, each in self.checks.items() if each.serial not in buried}

    def follow_files(self, definitions: Iterable[Definition], random: Random) -> None:
        """Whatever came from a file is now exactly these. Maintenance of a service that stays, stays too."""
        before = {key for key, each in self.services.items() if each.file}
        self.services = {key: each for key, each in self.services.items() if not each.file}
        self.checks = {key: each for key, each in self.checks.items() if not each.file}
        for definition in definitions:
            self.add(definition, random)
        for service_id in before - self.services.keys():
            self.drop_service(service_id)

    def require_within_limits(self) -> None:
        size = sum(each.size for each in self.services.values()) + sum(
            each.size for each in self.checks.values()
        )
        if len(self.services) > MAX_SERVICES or len(self.checks) > MAX_CHECKS or size > MAX_DEFINITION_BYTES:
            raise RefusedError(
                f"an agent holds at most {MAX_SERVICES:,} services and {MAX_CHECKS:,} checks, "
                f"of {MAX_DEFINITION_BYTES:,} bytes in all"
            )


def _serial(random: Random) -> int:
    return random.getrandbits(62) + 1


def _size(definition: Struct) -> int:
    return len(msgspec.json.encode(definition))
