"""Takes in what an agent owns, as a whole set."""

import ipaddress
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from muster.catalog.hosts import agent_offers, is_down
from muster.control.outside_records import on_host, stamped_check, stamped_service
from muster.model.entry import SERF_CHECK
from muster.model.host import AgentProfile, Host
from muster.model.moment import Moment
from muster.model.outside import AgentReport
from muster.state.changes import Changes, Record
from muster.state.state import State


def accept_agent_report(state: State, moment: Moment, report: AgentReport) -> Changes:
    """Afterwards the catalog has exactly this set under the agent's name, less what was deleted elsewhere."""
    profile = report.profile
    host = _host_for(state, moment, profile)
    tombstones = {each.serial: each for each in state.tombstones.by("agent", profile.id)}
    reported = {each.serial for each in (*report.services, *report.checks)}
    # An agent that has lost its node's identity comes back under a new id, with what it owned.
    tombstones |= {serial: found for serial in sorted(reported) if (found := state.tombstones.get(serial))}
    buried = {each.offer.id for each in report.services if each.serial in tombstones}
    wanted: list[Record] = [host]
    wanted += [
        replace(each, agent_id=profile.id) for serial, each in tombstones.items() if serial in reported
    ]
    wanted += [
        stamped_service(state, moment, host, each)
        for each in report.services
        if each.serial not in tombstones
    ]
    wanted += [
        stamped_check(state, moment, host, each)
        for each in report.checks
        if each.serial not in tombstones and each.check.service_id not in buried
    ]
    kept = {(type(each), each.key) for each in wanted}

    gone: list[Record] = []
    for former in _superseded(state, host):
        gone += [former, *on_host(state, former.key)]
    # What was written to the catalog under this name, before the agent came, gives way to its own entries.
    own_ids = {each.id for each in agent_offers(profile)}
    dropped = [
        each
        for each in state.outside_services.by("host", host.key)
        if each.serial or each.offer.id in own_ids
    ]
    lost_ids = {each.offer.id for each in dropped if (type(each), each.key) not in kept}
    gone += dropped
    gone += [
        each
        for each in state.outside_checks.by("host", host.key)
        if each.serial or each.check.service_id in lost_ids or each.check.id == SERF_CHECK
    ]
    gone += [each for serial, each in tombstones.items() if serial not in reported]
    return Changes(
        [each for each in wanted if state.tables[type(each)].get(each.key) != each],
        [each for each in gone if (type(each), each.key) not in kept],
    )


def _host_for(state: State, moment: Moment, profile: AgentProfile) -> Host:
    name, own = profile.name, state.host_of_agent(profile.id)
    holder = state.hosts.get(name.lower())
    second_name = f"{name}-{profile.id[:8]}"  # Nomad lets two nodes share a name, and Consul does not.
    # Namesakes must not swap names whenever the first is down for a while.
    is_second = own is not None and own.key == second_name.lower()
    if holder and holder.agent and holder is not own and (is_second or not _yields(state, holder, profile)):
        name = second_name
    addresses = {"lan": profile.address, "wan": profile.address}
    with suppress(ValueError):
        version = ipaddress.ip_address(profile.address).version
        addresses |= {f"{network}_ipv{version}": profile.address for network in ("lan", "wan")}
    known = state.hosts.get(name.lower())
    host = Host(
        name=name,
        id=profile.id,
        address=profile.address,
        meta={"consul-network-segment": "", **profile.meta},
        tagged_addresses=addresses,
        agent=profile,
        create_index=known.create_index if known else moment.index,
        modify_index=known.modify_index if known else 0,
    )
    return host if host == known else replace(host, modify_index=moment.index)


def _yields(state: State, holder: Host, claimant: AgentProfile) -> bool:
    was_the_server = holder.agent is not None and holder.agent.is_server and claimant.is_server
    return was_the_server or is_down(holder, state.nodes.get(holder.agent_id))


def _superseded(state: State, host: Host) -> Iterator[Host]:
    """The agent under a former name, and for the cluster's one server, whichever agent was that before."""
    assert host.agent
    candidates = [
        *state.hosts.by("agent", host.id),
        *(state.hosts.by("is_server", True) if host.agent.is_server else ()),
    ]
    return iter({each.key: each for each in candidates if each.key != host.key}.values())
