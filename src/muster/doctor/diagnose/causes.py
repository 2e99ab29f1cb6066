"""The likely causes of drift, and what stops each from coming back."""

from typing import NamedTuple


class Cause(NamedTuple):
    title: str
    explanation: str
    cure: str


_AGENT_TOKEN = (
    "Give every Consul agent an agent token with node:write and service:read, and delete a Nomad client's "
    "old token only after its workloads have been replaced."
)
_DRAIN = "Drain a client before you retire it, wipe it or purge its jobs."

LOST_DEREGISTRATION = Cause(
    "Nomad lists workloads that have ended",
    "The client's one call to remove the entry was lost, as happens when a task ends while the servers are "
    "out of reach (nomad#16616), or the client had lost its state.",
    "Upgrade Nomad: the servers of 1.11 clear an allocation's entries when they hear that it has ended.",
)
CLIENT_GONE = Cause(
    "Nomad lists workloads of a client that is gone",
    "Only the client removes its entries, and it died first. Once the job is purged, nothing else does.",
    _DRAIN,
)
CLIENT_FORGOT = Cause(
    "Nomad lists workloads that their client has forgotten",
    "The allocation was purged while its client was away, and the client came back without its state.",
    _DRAIN,
)
UNDECLARED = Cause(
    "Entries are listed that their job no longer declares",
    "An update in place dropped the service, and the call to remove its entry was lost or refused.",
    "Look in the Nomad client's log for the refused call.",
)
CLEARED_AT_NODE_DOWN = Cause(
    "Running services are missing after their node was down",
    "The servers cleared the node's entries when it missed a heartbeat. It came back before its allocations "
    "were replaced, and did not register them again (nomad#16983).",
    "Upgrade Nomad (1.9 has this fault, and 1.11 does not), or raise heartbeat_grace.",
)
HOOK_FAILED = Cause(
    "Running services are missing after a failed registration",
    "The task restarted while the servers were out of reach. Nomad tries to register it only once.",
    "No release up to 1.11 cures it. Run muster doctor -watch -fix, or the doctor after each outage.",
)
DELETED = Cause(
    "Running services are missing from Nomad's catalog",
    "The entry was deleted, or its registration was lost. Nomad never compares its catalog with what runs.",
    "Stop any script that deletes entries.",
)
NOT_ON_AGENT = Cause(
    "Running services are missing from Consul",
    "The Nomad client registers its services every 30 s, so Consul is refusing it, or the client is stuck.",
    "Look in the Nomad client's log for the refused call, and give it a valid token with service:write.",
)
NOT_SYNCED = Cause(
    "Running services are on their Consul agent, and not in the catalog",
    "The agent syncs an entry with the token that registered it, which no longer works (consul#9577).",
    _AGENT_TOKEN,
)
AGENT_ABSENT = Cause(
    "Running services are missing along with their Consul agent",
    "Their node's Consul agent has left, or belongs to another Consul cluster.",
    "Have the init system restart Consul, and give it retry_join.",
)
CLIENT_LEFT_AGENT = Cause(
    "Consul agents hold workloads whose Nomad client is gone",
    "Only the Nomad client removes them. The agent undoes a delete from the catalog within two minutes.",
    _DRAIN,
)
CLIENT_KEEPS = Cause(
    "Consul agents hold ended workloads beside a live Nomad client",
    "The workload's token expired before its deregistration (nomad#23494), or the client keeps writing the "
    "entry, as it does when an update arrives while an allocation is dying.",
    "Restart that Nomad client, which restarts no task. Give workload identities a longer ttl.",
)
CATALOG_ONLY = Cause(
    "Consul's catalog lists what its agents have dropped",
    "The agent removes an entry with the token that registered it, which no longer works (consul#9577).",
    _AGENT_TOKEN,
)
FORMER_NODE = Cause(
    "Consul lists entries under a node that has no live agent",
    "The machine changed its name or address, or died, and nothing syncs the old node (consul#9577).",
    "Run consul leave before a machine changes its name or address.",
)
FROZEN = Cause(
    "Checks are frozen in Consul's catalog",
    "The agent syncs a check with the token that registered it, which no longer works (consul#9577).",
    _AGENT_TOKEN,
)
UNCHECKED = Cause(
    "Consul's catalog shows checks that nobody runs",
    "The entry was taken off its agent, which cannot sync, and Consul does not let Nomad put it back.",
    _AGENT_TOKEN,
)
SILENT = Cause(
    "Checks fail, and Consul's catalog does not say why",
    "They have failed from the start. Consul holds back new output for minutes unless the status changes.",
    "Lower check_update_interval on the Consul agents.",
)
ORPHANED_CHECK = Cause(
    "Checks have outlived what they checked",
    "Their removal never reached Consul's catalog (consul#9577).",
    _AGENT_TOKEN,
)
DEAD_NODE = Cause(
    "Dead Consul nodes still hold entries",
    "The agent stopped without leaving. Consul keeps a failed node for 72 hours.",
    "Set leave_on_terminate on Consul's clients, and lower reconnect_timeout.",
)
STALE_AGENT = Cause(
    "Nomad agents are listed twice",
    "An agent's id in Consul depends on its tags and address. It was killed, and came back with other ones.",
    "Stop a Nomad agent gracefully before you change its consul block or its address.",
)
STUCK_TEMPLATE = Cause(
    "Templates wait for services that are listed",
    "The client's own lookups fail (nomad#16983).",
    "Take NOMAD_ADDR and the other NOMAD_ variables out of the Nomad agent's environment, and upgrade Nomad.",
)
MAY_BE_ALIVE = Cause(
    "Entries may be alive, although Nomad has given them up",
    "A task can outlive its client, and another program can take over its port.",
    _DRAIN,
)
MAY_BE_FOREIGN = Cause(
    "Entries may be another Nomad cluster's",
    "Several Nomad clusters can share one Consul, and this one knows neither the allocation nor the client.",
    "Run the doctor against each of them, with -node, -job or -datacenter to keep them apart.",
)
