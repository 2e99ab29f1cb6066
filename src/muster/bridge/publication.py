"""What this cluster's instances look like in a real Consul."""

import hashlib
import re
from collections.abc import Mapping

from msgspec import Struct

from muster.model.bridge_marks import ID_PREFIX, marks_of, node_prefix
from muster.model.entry import Entry, Offer, Place, Weights

CHECK_PREFIX = "_muster-health:"
_MAX_LABEL_CHARACTERS = 63  # A node's name is a label in Consul's DNS.
_MAX_META_PAIRS, _MAX_META_VALUE_BYTES, _MAX_WEIGHT = 64, 512, 65535
_META_KEY = re.compile("(?!consul-)[A-Za-z0-9_-]{1,128}")


class Stand(Struct, frozen=True):
    """A catalog node that stands for one of Muster's hosts. No Consul agent has it, so none cleans it."""

    name: str
    address: str
    meta: dict[str, str]


class Listing(Struct, frozen=True):
    """An entry, with the one check that sums up its health."""

    offer: Offer
    status: str  # "" if that check is missing.
    output: str


class Publication(Struct, frozen=True):
    stand: Stand
    listings: dict[str, Listing]  # By id.


def stand_of(place: Place, cluster_id: str) -> Stand:
    plain = node_prefix(cluster_id) + place.name.lower()
    name = re.sub("[^a-z0-9-]", "-", plain)
    if name != plain or len(name) > _MAX_LABEL_CHARACTERS:
        name = f"{name[: _MAX_LABEL_CHARACTERS - 9]}-{_digest(plain)}"
    return Stand(name, place.address, _meta(marks_of(cluster_id) | {"muster-node": place.name}, place.meta))


def listing_of(entry: Entry, cluster_id: str) -> Listing:
    own, health = entry.offer, entry.health
    if entry.allocation_id:
        key = ID_PREFIX + own.id.removeprefix("_nomad-")
    else:
        # Traefik keeps health by the node's id and the entry's, and these nodes have no id.
        key = f"{ID_PREFIX}outside-{own.id}-{_digest(f'{cluster_id} {entry.place.name.lower()}')}"
    offer = Offer(
        id=key if key == key.lower() else f"{key}-{_digest(key)}",  # Consul ignores the case of an id.
        name=own.name,
        tags=own.tags,
        address=entry.address,
        port=own.port,
        meta=_meta(marks_of(cluster_id), own.meta),
        weights=Weights(
            passing=min(max(own.weights.passing, 1), _MAX_WEIGHT),
            warning=min(own.weights.warning, _MAX_WEIGHT),
        ),
        tagged_addresses=own.tagged_addresses,
    )
    # Without the checks' own output, which may differ at each run and would be a write each time.
    names = ", ".join(sorted({f'"{each.name}"' for each in entry.checks if each.status == health}))
    return Listing(
        offer, health, "Ready in Muster" if health == "passing" else f"In Muster, {health}: {names}"
    )


def _meta(marks: dict[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """Without the pairs for which Consul would refuse the whole entry."""
    pairs = [*marks.items(), *sorted(pair for pair in own.items() if pair[0] not in marks)]
    taken = [
        (key, value)
        for key, value in pairs
        if _META_KEY.fullmatch(key) and len(value.encode()) <= _MAX_META_VALUE_BYTES
    ]
    return dict(taken[:_MAX_META_PAIRS])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
