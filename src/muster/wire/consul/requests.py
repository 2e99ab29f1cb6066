"""From a definition back to the request that registers it."""

from collections.abc import Iterable

from muster.model.entry import Offer
from muster.model.outside import CheckDefinition
from muster.text.duration import format_duration
from muster.wire.consul.entries import Document, offer_to_wire


def service_request(offer: Offer, checks: Iterable[CheckDefinition]) -> Document:
    request = offer_to_wire(offer)
    return {"Name": request.pop("Service"), **request, "Checks": [check_request(each) for each in checks]}


def check_request(check: CheckDefinition) -> Document:
    durations = {
        "Interval": check.interval,
        "Timeout": check.timeout,
        "TTL": check.ttl,
        "DeregisterCriticalServiceAfter": check.deregister_after,
    }
    fields = {
        "CheckID": check.id,
        "Name": check.name,
        "Notes": check.notes,
        "Status": check.initial_status,
        check.type.upper(): check.target,
        "Method": check.method,
        "Header": check.header,
        "Body": check.body,
        "GRPCUseTLS": check.use_tls,
        "TLSServerName": check.tls_server_name,
        "TLSSkipVerify": check.tls_skip_verify,
        "Args": check.args,
        "AliasNode": check.alias_node,
        "AliasService": check.alias_service,
        "SuccessBeforePassing": check.success_before_passing,
        "FailuresBeforeWarning": check.failures_before_warning,
        "FailuresBeforeCritical": check.failures_before_critical,
        **{name: format_duration(value) for name, value in durations.items() if value},
    }
    return {name: value for name, value in fields.items() if value}
