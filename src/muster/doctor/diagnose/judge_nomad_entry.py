"""Is an entry of Nomad's own catalog a zombie?"""

from muster.doctor.diagnose import causes
from muster.doctor.diagnose.facts import Facts, describe_knock
from muster.doctor.diagnose.finding import Finding, Owner
from muster.doctor.diagnose.nomad_records import Entry
from muster.doctor.diagnose.remedy import DeleteEntry
from muster.doctor.diagnose.standing import heir_of_port, standing_of, standing_of_gone
from muster.doctor.diagnose.subject import NomadEntry
from muster.text.address import host_of, join_address


def find_entry(facts: Facts, subject: NomadEntry) -> Entry | None:
    entries = facts.nomad(subject.region).entries(subject.namespace, subject.name)
    return next((each for each in entries if each.id == subject.id), None)


def judge_nomad_entry(facts: Facts, subject: NomadEntry) -> Finding | None:
    entry = find_entry(facts, subject)
    if entry is None:
        return None
    nomad = facts.nomad(subject.region)
    allocation, node = nomad.allocation(entry.alloc_id), nomad.node(entry.node_id)
    is_ready = node is not None and node.status == "ready"
    if allocation:
        standing = standing_of(allocation, node, entry.id, entry.service_name)
    else:
        standing = standing_of_gone(entry.alloc_id, is_ready)
    if standing.may_be_listed:
        return None

    if standing.verdict == "ended":
        cause = causes.LOST_DEREGISTRATION
    elif standing.verdict in ("undeclared", "redeclared"):
        cause = causes.UNDECLARED
    else:
        cause = causes.CLIENT_FORGOT if is_ready else causes.CLIENT_GONE
    zombie = Finding(
        subject,
        "zombie",
        "nomad",
        node.name if node else entry.node_id,
        standing.evidence,
        cause,
        standing.patience,
        mark=entry.create_index,
        service_id=entry.id,
        service_name=entry.service_name,
        owner=Owner(entry.alloc_id, subject.region, entry.namespace, entry.job_id),
        takes_traffic=True,  # Nomad hands out every entry, whatever its health.
        remedy=DeleteEntry(subject.region, entry.namespace, entry.service_name, entry.id),
    )
    if standing.is_certain:
        return zombie

    where = join_address(entry.address, entry.port)
    knock = facts.knock(entry.address, entry.port, host_of(node.http_addr) if node else entry.address)
    if knock == "refuses":
        return zombie._replace(evidence=f"{standing.evidence} {where} refuses connections.")
    if knock == "silent" and standing.verdict != "redeclared":
        return zombie
    clients = [(subject.region, node)] if node else []
    if heir := heir_of_port(facts, clients, entry.address, entry.port, entry.alloc_id):
        return zombie._replace(evidence=f"{standing.evidence} {heir}")
    return zombie._replace(
        kind="unverified",
        evidence=f"{standing.evidence} Yet {describe_knock(knock, where)}.",
        cause=causes.MAY_BE_ALIVE,
        remedy=None,
        advice="See what listens there. If it is a leftover, end it and run the doctor again.",
    )
