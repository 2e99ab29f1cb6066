"""The `service` block."""

from muster.hcl.values import to_strings
from muster.jobspec.parse.schema.connect import CONNECT
from muster.jobspec.parse.schema.fields import (
    Many,
    One,
    Pairs,
    Schema,
    duration,
    flag,
    integer,
    maybe_duration,
    maybe_texts,
    text,
)
from muster.jobspec.parse.schema.process import IDENTITY

_CHECK_RESTART = Schema(
    Limit=integer("limit"), Grace=maybe_duration("grace"), IgnoreWarnings=flag("ignore_warnings")
)
_CHECK = Schema(
    Name=text("name"),
    Type=text("type"),
    Command=text("command"),
    Args=maybe_texts("args"),
    Path=text("path"),
    Protocol=text("protocol"),
    PortLabel=text("port"),
    Expose=flag("expose"),
    AddressMode=text("address_mode"),
    Advertise=text("advertise"),
    Interval=duration("interval"),
    Timeout=duration("timeout"),
    InitialStatus=text("initial_status"),
    Notes=text("notes"),
    TLSServerName=text("tls_server_name"),
    TLSSkipVerify=flag("tls_skip_verify"),
    Header=Pairs("header", to_strings),
    Method=text("method"),
    CheckRestart=One("check_restart", _CHECK_RESTART),
    GRPCService=text("grpc_service"),
    GRPCUseTLS=flag("grpc_use_tls"),
    TaskName=text("task"),
    SuccessBeforePassing=integer("success_before_passing"),
    FailuresBeforeCritical=integer("failures_before_critical"),
    FailuresBeforeWarning=integer("failures_before_warning"),
    Body=text("body"),
    OnUpdate=text("on_update"),
)
_SERVICE = Schema(
    Name=text("name"),
    Tags=maybe_texts("tags"),
    CanaryTags=maybe_texts("canary_tags"),
    EnableTagOverride=flag("enable_tag_override"),
    PortLabel=text("port"),
    AddressMode=text("address_mode"),
    Address=text("address"),
    Checks=Many("check", _CHECK),
    CheckRestart=One("check_restart", _CHECK_RESTART),
    Connect=One("connect", CONNECT),
    Meta=Pairs("meta"),
    CanaryMeta=Pairs("canary_meta"),
    TaggedAddresses=Pairs("tagged_addresses"),
    TaskName=text("task"),
    OnUpdate=text("on_update"),
    Identity=One("identity", IDENTITY),
    Weights=One("weights", Schema(Passing=integer("passing"), Warning=integer("warning"))),
    Provider=text("provider"),
    Cluster=text("cluster"),
    Kind=text("kind"),
)
SERVICES = Many("service", _SERVICE)
