"""What this agent has: its outside services at first hand, and its workloads as the catalog has them."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from muster.acl.answers import sees_service
from muster.api.call import Call
from muster.api.consul.guards import require
from muster.api.consul.reads import filter_of, subject_of
from muster.api.messages import TEXT, HttpError, Response, json_response
from muster.api.servers import leader_stats
from muster.api.waiting import requested_wait
from muster.catalog.hosts import OUTSIDE_NAMESPACE
from muster.control.catalog_rights import service_right
from muster.host.runtime import wait_and_clear
from muster.model.entry import DERIVED_CHECKS, SERF_CHECK, HealthCheck, Offer, worst_of
from muster.model.host import Host
from muster.rpc.calls import CallError
from muster.text.duration import SECOND
from muster.wire.consul.entries import Document, check_to_wire, content_hash, member_to_wire, offer_to_wire
from muster.wire.decode import printable

_STATUS_CODES = {"passing": 200, "warning": 429, "critical": 503, "maintenance": 503}


class _Local(NamedTuple):
    name: str
    offers: dict[str, Offer]
    checks: dict[str, HealthCheck]
    headers: dict[str, str]
    is_complete: bool
    hidden: set[str]  # The ids of the services that the caller may not read.

    def offer(self, call: Call, service_id: str) -> Offer | None:
        offer = self.offers.get(service_id)
        call.require(service_id not in self.hidden, str(service_right(service_id, "", "read")))
        return offer

    def check_rows(self, *service_ids: str) -> list[Document]:
        return [
            check_to_wire(each, self.name, self.offers.get(each.service_id))
            for _, each in sorted(self.checks.items())
            if not service_ids or each.service_id in service_ids
        ]

    def require_complete(self) -> None:
        """Before something is said not to exist."""
        if not self.is_complete:
            raise HttpError(
                503, "no server can be reached, so this agent cannot tell whether it is a workload"
            )

    def health_of(self, offer: Offer) -> Document:
        checks = tuple(each for each in self.checks.values() if each.service_id in ("", offer.id))
        return {
            "AggregatedStatus": "maintenance"
            if any(each.type == "maintenance" for each in checks)
            else worst_of(checks),
            "Service": offer_to_wire(offer),
            "Checks": self.check_rows("", offer.id),
        }


async def list_services(call: Call) -> Response:
    narrow, local = filter_of(call), await _local(call)
    call.sees(not local.hidden)
    rows = narrow(
        offer_to_wire(each) for key, each in sorted(local.offers.items()) if key not in local.hidden
    )
    return json_response({each["ID"]: each for each in rows}, local.headers)


async def list_checks(call: Call) -> Response:
    narrow, local = filter_of(call), await _local(call)
    sees_node = call.may.consul.allows("node", local.name, "read")
    hidden = local.hidden if sees_node else {"", *local.hidden}
    rows = narrow(each for each in local.check_rows() if call.sees(each["ServiceID"] not in hidden))
    return json_response({each["CheckID"]: each for each in rows}, local.headers)


async def read_service(call: Call) -> Response:
    """With ?hash, it blocks until the service's definition has another."""
    service_id, known = call.subject, call.parameters.text("hash")
    offer = (await _local(call)).offer(call, service_id)
    with suppress(TimeoutError):
        async with asyncio.timeout(requested_wait(call) / SECOND):
            while offer and content_hash(offer) == known:
                await wait_and_clear(call.agent.registry.changed, SECOND)
                offer = (await _local(call)).offer(call, service_id)
    if offer is None:
        raise HttpError(404, f"unknown service ID: {printable(service_id, 300)}")
    digest = content_hash(offer)
    return json_response(offer_to_wire(offer) | {"ContentHash": digest}, {"X-Consul-ContentHash": digest})


async def read_health_by_id(call: Call) -> Response:
    local = await _local(call)
    offer = local.offer(call, subject_of(call, "service ID"))
    if offer is None:
        local.require_complete()
        return _health(call, {"AggregatedStatus": "critical", "Service": None, "Checks": None}, [])
    row = local.health_of(offer)
    return _health(call, row, [row])


async def read_health_by_name(call: Call) -> Response:
    name, local = subject_of(call, "service name"), await _local(call)
    named = [each for _, each in sorted(local.offers.items()) if each.name == name]
    rows = [local.health_of(each) for each in named if call.sees(each.id not in local.hidden)]
    if not rows:
        if not call.may.own_namespace:
            require(call, "service", name, "read")
        local.require_complete()
    return _health(call, rows, rows)


async def read_self(call: Call) -> Response:
    reporter = call.agent.registry.reporter
    profile = reporter.profile
    host = Host(
        name=reporter.host_name,
        id=profile.id,
        address=profile.address,
        agent=profile,
        create_index=0,
        modify_index=0,
    )
    names = {
        "Datacenter": reporter.datacenter,
        "NodeName": host.name,
        "NodeID": host.id,
        "Version": profile.version,
    }
    return json_response(
        {
            "Config": names
            | {"PrimaryDatacenter": reporter.datacenter, "Revision": "", "Server": profile.is_server}
            | {"Product": "Muster"},
            "DebugConfig": names
            | {
                "ServerMode": profile.is_server,
                "ConnectEnabled": True,
                "ACLsEnabled": call.agent.door.is_closed,
            },
            "Coord": None,
            "Member": member_to_wire(host, reporter.datacenter, ()),
            "Stats": {
                "agent": {"services": str(len(call.agent.registry.holdings.services))},
                "consul": leader_stats(call.agent.server) if call.agent.server else {"server": "false"},
            },
            "Meta": {"consul-network-segment": "", **profile.meta},
        }
    )


def _health(call: Call, document: object, rows: list[Document]) -> Response:
    statuses = {each["AggregatedStatus"] for each in rows}
    worst = next((each for each in ("maintenance", "critical", "warning", "passing") if each in statuses), "")
    status, headers = _STATUS_CODES.get(worst, 404), {"X-Consul-Reason": worst or "not found"}
    if call.parameters.text("format") == "text" or call.request.headers.get("accept", "").startswith(
        "text/plain"
    ):
        return Response(status, headers | {"Content-Type": TEXT}, (worst or "not found").encode())
    response = json_response(document, headers)
    response.status = status
    return response


async def _local(call: Call) -> _Local:
    registry, directory = call.agent.registry, call.agent.directory
    name = registry.reporter.host_name
    offers: dict[str, Offer] = {}
    checks: dict[str, HealthCheck] = {}
    namespaces: dict[str, str] = {}
    headers = {}
    try:
        page = await directory.host(name)
    except CallError:
        page, headers = None, {"X-Muster-Stale": "no server can be reached, so workloads are left out"}
    if page and directory.age:
        headers = {"X-Muster-Stale": "workloads are the last known ones", "Age": str(directory.age // SECOND)}
    for entry in page.entries if page else ():
        # As in Consul, the servers' own entry is only in the catalog.
        if registry.derives(entry.offer.id) and entry.offer.id != "consul":
            offers[entry.offer.id], namespaces[entry.offer.id] = entry.offer, entry.namespace
            checks |= {each.id: each for each in entry.own_checks if each.id.startswith(DERIVED_CHECKS)}
    offers |= {key: each.offer for key, each in registry.holdings.services.items()}
    checks |= registry.checks()
    shown = {
        key: each for key, each in checks.items() if key != SERF_CHECK and each.service_id in ("", *offers)
    }
    hidden = {
        key
        for key, each in offers.items()
        if not sees_service(call.may, each.name, namespaces.get(key, OUTSIDE_NAMESPACE))
    }
    return _Local(name, offers, shown, headers, page is not None or not headers, hidden)
