"""Keys as Consul's API gives them."""

from msgspec import UNSET, Struct, UnsetType

from muster.model.key_value import KeyValue


class KeyDocument(Struct, frozen=True, rename="pascal", gc=False):
    lock_index: int
    key: str
    flags: int
    value: bytes | None
    session: str | UnsetType
    create_index: int
    modify_index: int


def key_to_wire(record: KeyValue) -> KeyDocument:
    return KeyDocument(
        record.lock_index,
        record.key,
        record.flags,
        record.value or None,
        record.session or UNSET,
        record.create_index,
        record.modify_index,
    )
