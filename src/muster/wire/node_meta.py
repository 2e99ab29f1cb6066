"""A node's metadata, as Nomad's JSON."""

from typing import Any

from msgspec import Struct, field

from muster.model.node_meta import NodeMeta, is_meta_key
from muster.wire.decode import InputError, printable


class MetaBody(Struct, kw_only=True):
    node_id: str = field(name="NodeID", default="")
    meta: dict[str, str | None] = field(name="Meta", default_factory=dict)


def require_valid_changes(changes: dict[str, str | None]) -> None:
    if not changes:
        raise InputError("missing required Meta object")
    for key, value in changes.items():
        if not is_meta_key(key):
            raise InputError(
                f'"{printable(key)}" is invalid; metadata keys must be valid dotted hcl identifiers'
            )
        if value and "\0" in value:
            raise InputError(f'the value of "{printable(key)}" holds a NUL, which no task could be given')


def node_meta_to_wire(meta: NodeMeta) -> dict[str, Any]:
    return {"Dynamic": meta.dynamic, "Meta": meta.effective, "Static": meta.static}
