"""Functions of IP networks."""

from ipaddress import IPv4Network, IPv6Network, ip_network

from muster.hcl.errors import BadValueError, quote
from muster.hcl.functions.library import Function
from muster.hcl.values import ListValue, Value, describe, to_integer, to_string

_Network = IPv4Network | IPv6Network


def _to_network(value: Value) -> _Network:
    text = to_string(value)
    try:
        if text.partition("/")[2].isdigit():
            return ip_network(text, strict=False)
    except ValueError:
        pass
    raise BadValueError(f'{quote(text)} is not a network, such as "10.0.0.0/16"')


def _cidrhost(network: _Network, number: int) -> str:
    if not -network.num_addresses <= number < network.num_addresses:
        raise BadValueError(f"{network} has no host {describe(number)}")
    return str(network[number])


def _subnet_size(network: _Network, new_bits: int) -> int:
    spare_bits = network.max_prefixlen - network.prefixlen
    if not 0 <= new_bits <= spare_bits:
        raise BadValueError(f"the prefix of {network} can grow by 0 to {spare_bits} bits")
    return 1 << (spare_bits - new_bits)


def _cidrsubnet(network: _Network, new_bits: int, number: int) -> str:
    start = number * _subnet_size(network, new_bits)
    if not 0 <= start < network.num_addresses:
        raise BadValueError(f"{network} has no room for that subnet")
    return f"{network[start]}/{network.prefixlen + new_bits}"


def _cidrsubnets(network: _Network, *all_new_bits: int) -> ListValue:
    subnets = ListValue()
    used = 0
    for new_bits in all_new_bits:
        size = _subnet_size(network, new_bits)
        number = -(-used // size)
        subnets.append(_cidrsubnet(network, new_bits, number))
        used = (number + 1) * size
    return subnets


FUNCTIONS = {
    "cidrhost": Function(_cidrhost, _to_network, to_integer),
    "cidrnetmask": Function(lambda network: str(network.netmask), _to_network),
    "cidrsubnet": Function(_cidrsubnet, _to_network, to_integer, to_integer),
    "cidrsubnets": Function(_cidrsubnets, _to_network, more=to_integer),
}
