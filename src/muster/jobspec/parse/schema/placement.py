"""Where a job may run, and what it needs there."""

from muster.hcl.values import to_bool, to_string
from muster.jobspec.parse.schema.fields import (
    Argument,
    Json,
    Label,
    Many,
    One,
    Schema,
    flag,
    integer,
    maybe_flag,
    maybe_integer,
    maybe_text,
    maybe_texts,
    text,
    to_strings_by_key,
    whole_number,
)

# `version = ">= 1"` is short for `operator = "version"` with `value = ">= 1"`.
_SHORTHANDS = ("version", "semver", "regexp", "set_contains", "set_contains_all", "set_contains_any")


def _finish_comparison(comparison: Json) -> None:
    for operator in _SHORTHANDS:
        if value := comparison.pop(operator):
            comparison.update(Operand=operator, RTarget=value)
    comparison["Operand"] = comparison["Operand"] or "="


def _finish_constraint(constraint: Json) -> None:
    _finish_comparison(constraint)
    for operator, opposite in (("is_set", "is_not_set"), ("is_not_set", "is_set")):
        if (holds := constraint.pop(operator)) is not None:
            constraint["Operand"] = operator if holds else opposite
    if distinct := constraint.pop("distinct_hosts"):
        constraint.update(Operand="distinct_hosts", RTarget=distinct)
    if attribute := constraint.pop("distinct_property"):
        constraint.update(Operand="distinct_property", LTarget=attribute)


def _separate_static_ports(network: Json) -> None:
    ports = network["DynamicPorts"] or []
    static = [port for port in ports if port["Value"] > 0]
    network["ReservedPorts"] = [*(network["ReservedPorts"] or []), *static] or None
    network["DynamicPorts"] = [port for port in ports if port["Value"] <= 0] or None


_COMPARISON = {
    "LTarget": text("attribute"),
    "RTarget": text("value"),
    "Operand": maybe_text("operator"),
    **{operator: maybe_text(operator) for operator in _SHORTHANDS},
}
_WEIGHT = Argument("weight", whole_number(-128, 127))

CONSTRAINTS = Many(
    "constraint",
    Schema(
        _finish_constraint,
        **_COMPARISON,
        is_set=maybe_flag("is_set"),
        is_not_set=maybe_flag("is_not_set"),
        distinct_hosts=Argument("distinct_hosts", lambda value: to_string(to_bool(value))),
        distinct_property=maybe_text("distinct_property"),
    ),
)
AFFINITIES = Many("affinity", Schema(_finish_comparison, **_COMPARISON, Weight=_WEIGHT))

_SPREAD_TARGET = Schema(Value=Label(), Percent=Argument("percent", whole_number(0, 255), 0))
SPREADS = Many(
    "spread", Schema(Attribute=text("attribute"), Weight=_WEIGHT, SpreadTarget=Many("target", _SPREAD_TARGET))
)

_PORT = Schema(
    Label=Label(),
    Value=integer("static"),
    To=integer("to"),
    HostNetwork=text("host_network"),
    IgnoreCollision=flag("ignore_collision"),
)
_DNS = Schema(
    Servers=maybe_texts("servers"), Searches=maybe_texts("searches"), Options=maybe_texts("options")
)
_NETWORK = Schema(
    _separate_static_ports,
    Mode=text("mode"),
    Device=text("device"),
    CIDR=text("cidr"),
    IP=text("ip"),
    DNS=One("dns", _DNS),
    ReservedPorts=Many("reserved_ports", _PORT),
    DynamicPorts=Many("port", _PORT),
    Hostname=text("hostname"),
    MBits=maybe_integer("mbits"),
    CNI=One("cni", Schema(Args=Argument("args", to_strings_by_key))),
)
NETWORKS = Many("network", _NETWORK)

_DEVICE = Schema(
    Name=Label(),
    Count=Argument("count", whole_number(0)),
    Constraints=CONSTRAINTS,
    Affinities=AFFINITIES,
)
RESOURCES = Schema(
    CPU=maybe_integer("cpu"),
    Cores=maybe_integer("cores"),
    MemoryMB=maybe_integer("memory"),
    MemoryMaxMB=maybe_integer("memory_max"),
    DiskMB=maybe_integer("disk"),
    Networks=NETWORKS,
    Devices=Many("device", _DEVICE),
    NUMA=One("numa", Schema(Affinity=text("affinity"), Devices=maybe_texts("devices"))),
    SecretsMB=maybe_integer("secrets"),
    IOPS=maybe_integer("iops"),
)
