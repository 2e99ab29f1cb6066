"""`sockaddr`: a pipeline that picks among the node's addresses, in the language of go-sockaddr."""

import ipaddress
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import TypeVar

from muster.model.interface import InterfaceAddress
from muster.template.context import Context
from muster.template.errors import EvaluationError, TemplateError, excerpt
from muster.template.functions.function import Function, Table
from muster.template.functions.patterns import is_match
from muster.template.lexer import tokenize
from muster.template.literals import parse_number, parse_string
from muster.template.values import Value

_Addresses = list[InterfaceAddress]
_Choice = TypeVar("_Choice")

_MAX_CHARACTERS = 4096
_STEPS_FOR_THE_INTERFACES = 1000
_RFC_NETWORKS = {
    "1918": "10.0.0.0/8|172.16.0.0/12|192.168.0.0/16",
    "3927": "169.254.0.0/16",
    "4193": "fc00::/7",
    "6598": "100.64.0.0/10",
}
_NEVER_FORWARDED = (
    "0.0.0.0/8|127.0.0.0/8|169.254.0.0/16|192.0.2.0/24|198.51.100.0/24|203.0.113.0/24|240.0.0.0/4"
    "|::/127|2001:db8::/32|fe80::/10"
)


def _is_within(one: InterfaceAddress, networks: str) -> bool:
    try:
        return any(one.address.ip in ipaddress.ip_network(each, strict=False) for each in networks.split("|"))
    except ValueError:
        raise EvaluationError(f'{excerpt(networks)} is not a network such as "10.0.0.0/8"') from None


def _is_private(one: InterfaceAddress) -> bool:
    return not one.address.ip.is_global


def _is_forwardable(one: InterfaceAddress) -> bool:
    return not _is_within(one, _NEVER_FORWARDED)


def _usable(one: InterfaceAddress, step: int) -> str:
    """The first address that a host can have for step 1, and the last for -1."""
    network = one.address.network
    end = network.network_address if step == 1 else network.broadcast_address
    return str(end + step if network.version == 4 and network.prefixlen < 31 else end)


_ATTRIBUTES: dict[str, Callable[[InterfaceAddress], object]] = {
    "address": lambda one: one.address.ip,
    "first_usable": lambda one: _usable(one, 1),
    "flags": lambda one: "|".join(one.flags),
    "hex": lambda one: one.address.packed.hex(),
    "host": lambda one: one.address.ip,
    "last_usable": lambda one: _usable(one, -1),
    "mask_bits": lambda one: one.address.network.prefixlen,
    "name": lambda one: one.name,
    "netmask": lambda one: one.address.netmask,
    "network": lambda one: one.address.network.network_address,
    "size": lambda one: one.address.network.num_addresses,
    "string": lambda one: one.address if one.address.network.num_addresses > 1 else one.address.ip,
    "type": lambda one: f"IPv{one.address.version}",
}
_ORDERS: dict[str, Callable[[InterfaceAddress], Value]] = {
    "address": lambda one: (one.address.version, int(one.address.ip)),
    "default": lambda one: not one.has_default_route,
    "name": lambda one: one.name,
    "private": lambda one: not _is_private(one),
    "size": lambda one: (one.address.version, one.address.network.prefixlen),  # The largest network first.
    "type": lambda one: one.address.version,
}
_FLAGS: dict[str, Callable[[InterfaceAddress], bool]] = {
    "broadcast": lambda one: "broadcast" in one.flags,
    "down": lambda one: "up" not in one.flags,
    "forwardable": _is_forwardable,
    "global unicast": lambda one: not (one.address.ip.is_loopback or one.address.ip.is_link_local),
    "link-local unicast": lambda one: one.address.ip.is_link_local,
    "loopback": lambda one: "loopback" in one.flags,
    "multicast": lambda one: "multicast" in one.flags,
    "point-to-point": lambda one: "pointtopoint" in one.flags,
    "up": lambda one: "up" in one.flags,
}


def _choose(kind: str, name: str, choices: Mapping[str, _Choice]) -> _Choice:
    if name.lower() not in choices:
        raise EvaluationError(f"{excerpt(name)} is not {kind}; use {', '.join(choices)}")
    return choices[name.lower()]


def _sort(addresses: _Addresses, orders: str) -> _Addresses:
    for order in reversed([each.strip() for each in orders.split(",")]):
        key = _choose("an order", order.lstrip("+-"), _ORDERS)
        addresses = sorted(addresses, key=key, reverse=order.startswith("-"))
    return addresses


def _selector(context: Context, name: str, wanted: str) -> Callable[[InterfaceAddress], bool]:
    words = wanted.lower().split("|")
    rfcs: dict[str, str | None] = {**_RFC_NETWORKS, "6890": None}

    def is_in_rfc(one: InterfaceAddress, rfc: str) -> bool:
        networks = _choose("a known RFC", rfc, rfcs)
        return _is_within(one, networks) if networks else _is_private(one)

    selectors: dict[str, Callable[[InterfaceAddress], bool]] = {
        "address": lambda one: is_match(context, wanted, str(one.address.ip)),
        "flags": lambda one: all(_choose("a flag", word, _FLAGS)(one) for word in words),
        "name": lambda one: is_match(context, wanted, one.name),
        "network": lambda one: _is_within(one, wanted),
        "rfc": lambda one: any(is_in_rfc(one, word) for word in words),
        "size": lambda one: str(one.address.network.prefixlen) in words,
        "type": lambda one: "ip" in words or f"ipv{one.address.version}" in words,
    }
    return _choose("a selector", "flags" if name == "flag" else name, selectors)


def _join(addresses: _Addresses, attribute: str, separator: str) -> str:
    read = _choose("an attribute", attribute, _ATTRIBUTES)
    return separator.join(str(read(one)) for one in addresses)


def _begin(context: Context, stage: list[Value], everything: _Addresses) -> _Addresses | str:
    forwardable = _sort([one for one in everything if _is_forwardable(one)], "type,size")
    match stage:
        case ["GetAllInterfaces"]:
            return everything
        case ["GetDefaultInterfaces"]:
            return [one for one in everything if one.has_default_route]
        case ["GetInterfaceIP" | "GetInterfaceIPs" as name, str(pattern)]:
            pool = _sort(everything, "type,size") if name.endswith("s") else forwardable
            found = [one for one in pool if is_match(context, pattern, one.name)]
        case ["GetPrivateIPs" | "GetPublicIPs" as name]:
            found = [one for one in forwardable if _is_private(one) == ("Private" in name)]
        case ["GetPrivateInterfaces" | "GetPublicInterfaces" | "GetPrivateIP" | "GetPublicIP" as name]:
            found = [one for one in forwardable if _is_private(one) == ("Private" in name)]
            found = _sort([one for one in found if "up" in one.flags], "default")
            if name.endswith("Interfaces"):
                return found
        case _:
            raise _unsupported(stage, 'a source such as GetAllInterfaces or GetInterfaceIP "eth0"')
    return _join(found if name.endswith("s") else found[:1], "address", " ")


def _follow(context: Context, stage: list[Value], addresses: _Addresses) -> _Addresses | str:
    match stage:
        case ["include" | "exclude" as verb, str(name), str(wanted)]:
            is_selected = _selector(context, name, wanted)
            return [one for one in addresses if is_selected(one) == (verb == "include")]
        case ["sort", str(orders)]:
            return _sort(addresses, orders)
        case ["unique", str(attribute)]:
            runs = groupby(addresses, _choose("an attribute", attribute, _ATTRIBUTES))
            return [next(run) for _, run in runs]
        case ["limit", int(count)] if count >= 0:
            return addresses[:count]
        case ["offset", int(count)]:
            return addresses[count:]
        case ["attr", str(attribute)]:
            return _join(addresses[:1], attribute, "")
        case ["join", str(attribute), str(separator)]:
            return _join(addresses, attribute, separator)
    raise _unsupported(
        stage, "include, exclude, sort, unique, limit, offset, attr or join, with its arguments"
    )


def _unsupported(stage: list[Value], expected: str) -> EvaluationError:
    return EvaluationError(f"{excerpt(' '.join(map(str, stage)))} is not {expected}")


def _stages(text: str) -> list[list[Value]]:
    readers: dict[str, Callable[[str], Value]] = {"name": str, "string": parse_string, "number": parse_number}
    stages: list[list[Value]] = [[]]
    try:
        for token in tokenize(f"{{{{ {text} }}}}", "{{", "}}")[1:-2]:
            if token.text == "|":
                stages.append([])
            else:
                stages[-1].append(readers[token.kind](token.text))
    except (TemplateError, KeyError, ValueError):
        raise EvaluationError(f"{excerpt(text)} is not a pipeline of names, strings and numbers") from None
    return stages


def _sockaddr(context: Context, *parts: str) -> str:
    if len(text := " ".join(parts)) > _MAX_CHARACTERS:
        raise EvaluationError(f"the pipeline is longer than {_MAX_CHARACTERS:,} characters")
    first, *rest = _stages(text)
    if context.read_interfaces is None:
        raise EvaluationError("the network interfaces cannot be read here")
    everything = context.read_interfaces()
    context.budget.spend(_STEPS_FOR_THE_INTERFACES + len(everything) * (200 + 2 * len(text)))
    result = _begin(context, first, everything)
    for stage in rest:
        if isinstance(result, str):
            raise _unsupported(stage, "possible after a stage that gives text")
        result = _follow(context, stage, result)
    if not isinstance(result, str):
        raise EvaluationError(f'{excerpt(text)} gives a list; end it with attr "address", or with join')
    return result


FUNCTIONS: Table = {"sockaddr": Function("context string string...", _sockaddr)}
