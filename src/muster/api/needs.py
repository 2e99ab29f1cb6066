"""What a route asks of whoever calls it. Every route declares one."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from muster.acl.consul_permissions import Level, Switch
from muster.api.call import Call


class Need(NamedTuple):
    text: str  # For the refusal and the docs, such as "namespace:read-job".
    is_met: Callable[[Call], bool]


def in_handler(text: str) -> Need:
    """Any valid token gets as far as the handler, which filters its list, or checks what its body names."""
    return Need(text, lambda _: True)


def in_namespace(*capabilities: str) -> Need:
    """Any of them, in the namespace that the query names."""
    text = " or ".join(f"namespace:{each}" for each in capabilities)
    return Need(text, lambda call: call.may.nomad.namespace(call.namespace, *capabilities))


def in_nomad(kind: Literal["node", "agent", "operator"], level: str) -> Need:
    """A level, or one of the operator's capabilities."""
    return Need(f"{kind}:{level}", lambda call: call.may.nomad.cluster(kind, level))


def in_consul(switch: Switch, level: Level) -> Need:
    return Need(f'{switch} = "{level}"', lambda call: call.may.consul.cluster(switch, level))


NO_TOKEN = in_handler("nothing")
"""Its token is not even looked at, and `call.may` allows nothing."""

MANAGEMENT = Need("a management token", lambda call: call.may.is_management)
UNDECLARED = Need("a management token, as this route declares no permission", MANAGEMENT.is_met)
