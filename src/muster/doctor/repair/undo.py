"""-undo: puts the Consul entries of a journal back."""

import hashlib
from typing import Any

from muster.doctor.diagnose.facts import Facts
from muster.doctor.diagnose.ids import CHECK_PREFIX
from muster.doctor.diagnose.site import Site
from muster.doctor.diagnose.source import Question, UnknownError
from muster.doctor.observe.peers import Peers
from muster.doctor.repair.journal import Removal

_SERVICE_FIELDS = ("ID", "Tags", "Address", "TaggedAddresses", "Port", "Meta", "Weights", "EnableTagOverride")
_MESH_FIELDS = ("Kind", "Proxy", "Connect")
_NEVER = "87600h"


def title_of(removal: Removal) -> str:
    what = (
        removal.service.get("ID")
        if removal.service
        else ", ".join(str(each.get("CheckID")) for each in removal.checks)
    )
    return f"{what} on {removal.node}"


def restore(peers: Peers, facts: Facts, removal: Removal) -> str:
    """Says what it did, or raises `UnknownError`."""
    site = Site(facts, removal.datacenter, removal.node)
    service_id = str((removal.service or {}).get("ID", ""))
    checks = [
        {key: each.get(key) for key in ("CheckID", "Name", "Status", "Notes", "ServiceID", "ServiceName")}
        for each in removal.checks
    ]
    if service_id in site.services or not (
        service_id or {each["CheckID"] for each in checks} - {each.check_id for each in site.checks}
    ):
        return "it is there already"
    if service_id and removal.node_was_failing and not site.is_alive:
        # Its node's failure kept it out of rotation, and left with the node.
        checks.append(
            {
                "CheckID": f"{CHECK_PREFIX}node-{service_id}",
                "Name": "its node had failed",
                "Status": "critical",
                "ServiceID": service_id,
            }
        )
    if removal.service and removal.was_on_agent and site.is_alive:
        if site.agent is None:
            raise UnknownError(
                f"its Consul agent is out of reach ({site.why_unreachable}); run -undo on that host"
            )
        body = _definition(removal.service) | {
            "Name": removal.service.get("Service"),
            "Checks": list(map(_held, checks)),
        }
        peers.write("PUT", Question("consul", ("agent", "service", "register"), agent=site.agent.route), body)
        return "restored on its agent"
    body = {
        "Datacenter": removal.datacenter,
        "Node": removal.node,
        "Address": removal.node_address,
        "SkipNodeUpdate": True,
        "Service": removal.service
        and _definition(removal.service) | {"Service": removal.service.get("Service")},
        "Checks": checks,
    }
    peers.write("PUT", Question("consul", ("catalog", "register"), (("dc", removal.datacenter),)), body)
    return "restored in the catalog"


def _definition(service: dict[str, Any]) -> dict[str, Any]:
    is_meshed = service.get("Kind") or (service.get("Connect") or {}).get("Native")
    return {
        key: service[key] for key in _SERVICE_FIELDS + (_MESH_FIELDS if is_meshed else ()) if service.get(key)
    }


def _held(check: dict[str, Any]) -> dict[str, Any]:
    """Consul does not give away how a check probes, so it comes back as one that holds its last status.

    Its id is new, and has Nomad's prefix: a client that still has the workload then puts its own in place.
    """
    digest = hashlib.sha256(str(check["CheckID"]).encode()).hexdigest()[:32]
    return {
        "CheckID": f"{CHECK_PREFIX}restored-{digest}",
        "Name": check["Name"],
        "Status": check["Status"],
        "TTL": _NEVER,
        "Notes": "Restored by muster doctor -undo. It probes nothing.",
    }
