"""The instances and nodes of a real Consul. Their health is what that Consul says, and nothing else."""

from msgspec.structs import replace

from muster.catalog.condition import Condition
from muster.catalog.hosts import OUTSIDE_NAMESPACE, HostView, instance_of_entry, place_of
from muster.model.entry import SERF_CHECK, Entry
from muster.model.instance import Instance
from muster.model.mirror import MIRRORED_KEY, Mirrored

_MARK = {MIRRORED_KEY: "true"}
_LISTED = Condition("ready", "the real Consul lists it, and no check of it fails")


def view_mirrored(record: Mirrored, datacenter: str) -> HostView:
    created = record.create_index
    place = replace(
        place_of(record.host, datacenter),
        meta=record.host.meta | _MARK,
        create_index=created,
        modify_index=record.modify_index,
    )
    checks = [replace(each, create_index=created, modify_index=record.checks_index) for each in record.checks]
    of_node = tuple(each for each in checks if not each.service_id)
    own = {record.key[1]: tuple(each for each in checks if each.service_id)}
    is_down = any(each.id == SERF_CHECK and each.status == "critical" for each in of_node)
    return HostView(place, of_node, own, is_down, datacenter)


def mirrored_instance(record: Mirrored, datacenter: str) -> Instance:
    """Nomad's face shows it as it does an outside service."""
    offer, view = record.offer, view_mirrored(record, datacenter)
    assert offer, "a node alone is no instance"
    entry = Entry(
        place=view.place,
        offer=replace(offer, meta=offer.meta | _MARK),
        checks=view.checks + view.service_checks[offer.id],
        create_index=record.create_index,
        modify_index=record.modify_index,
        namespace=OUTSIDE_NAMESPACE,
        is_mirrored=True,
    )
    condition = _LISTED
    if view.is_down:
        reason = f'in the real Consul, its node "{view.place.name}" is down'
        condition = Condition("suspect", reason, leaving=True)
    elif objection := view.objection(offer.id):
        condition = objection._replace(reason=f"in the real Consul, {objection.reason}")
    return instance_of_entry(entry, condition, datacenter)
