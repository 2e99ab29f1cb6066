"""What a job can ask about a node: ${node.*}, ${attr.*} and ${meta.*}."""

from collections.abc import Callable
from operator import attrgetter

from muster.model.node import NodeProfile

NODE_FIELDS: dict[str, Callable[[NodeProfile], str]] = {
    "node.unique.id": attrgetter("id"),
    "node.unique.name": attrgetter("name"),
    "node.datacenter": attrgetter("datacenter"),
    "node.region": attrgetter("region"),
    "node.class": attrgetter("node_class"),
    "node.pool": attrgetter("pool"),
}


def node_variables(node: NodeProfile) -> dict[str, str]:
    return {
        **{name: read(node) for name, read in NODE_FIELDS.items()},
        **{f"attr.{name}": value for name, value in node.attributes.items()},
        **{f"meta.{name}": value for name, value in node.meta.items()},
    }


def target_reader(target: str) -> Callable[[NodeProfile], str | None]:
    """For one side of a constraint. Unless it is one whole ${...}, it stands for itself. None is unset."""
    if not target.startswith("${"):
        return lambda _: target
    name = target[2:].removesuffix("}")
    kind, _, key = name.partition(".")
    if kind == "attr":
        return lambda node: node.attributes.get(key)
    if kind == "meta":
        return lambda node: node.meta.get(key)
    return NODE_FIELDS.get(name, lambda _: None)
