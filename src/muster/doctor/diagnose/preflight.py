"""What comes before any audit: leaders, versions, and what the tokens may see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from muster.doctor.diagnose.consul_facts import AgentFacts, ConsulFacts
from muster.doctor.diagnose.consul_records import Identity
from muster.doctor.diagnose.facts import Facts, Layout
from muster.doctor.diagnose.nomad_facts import NomadFacts
from muster.doctor.diagnose.scope import Scope, allows
from muster.doctor.diagnose.source import PROBE_NAME, HiddenError, Source, UnknownError

TESTED = {"Nomad": ("1.6", "1.11"), "Consul": ("1.7",)}


@dataclass
class Preflight:
    layout: Layout = field(default_factory=Layout)
    regions: list[str] = field(default_factory=list)  # Those to audit.
    datacenters: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # Each is Blind, and forbids all repairs.
    remarks: list[str] = field(default_factory=list)
    sees_all_jobs: bool = True

    @contextmanager
    def noting_gaps(self) -> Iterator[None]:
        try:
            yield
        except UnknownError as error:
            self.gaps.append(str(error))


def run_preflight(source: Source, scope: Scope) -> Preflight:
    found = Preflight()
    with found.noting_gaps():
        found.layout = Layout(tuple(NomadFacts(source).regions()))
        if not found.layout.regions:
            raise UnknownError("Nomad knows of no region, so it has no leader")
    for region in _chosen(found, "region", scope.regions, found.layout.regions):
        with found.noting_gaps():
            _check_region(NomadFacts(source, region), scope, found)
            found.regions.append(region)
    found.sees_all_jobs &= found.regions == list(found.layout.regions)
    if found.regions and scope.consul != "off":
        with found.noting_gaps():
            _check_consul(source, scope, found)
    return found


def find_consul(source: Source) -> Layout:
    datacenters = ConsulFacts(source).datacenters()
    if not datacenters:
        raise UnknownError("Consul knows of no datacenter, so it has no leader")
    own: Identity | None = None
    with suppress(UnknownError):
        own = AgentFacts(source).identity()
    nearest_first = sorted(datacenters, key=lambda name: own is None or name != own.datacenter)
    return Layout(datacenters=tuple(nearest_first), own_agent=own)


def require_leaders(facts: Facts, preflight: Preflight) -> None:
    for region in preflight.regions:
        facts.nomad(region).require_leader()
    for datacenter in preflight.datacenters:
        facts.consul(datacenter).require_leader()


def _chosen(found: Preflight, noun: str, wanted: tuple[str, ...], known: tuple[str, ...]) -> list[str]:
    if known:
        found.gaps += [
            f'there is no {noun} "{name}", only {", ".join(known)}' for name in wanted if name not in known
        ]
    return [name for name in known if allows(wanted, name)]


def _check_region(nomad: NomadFacts, scope: Scope, found: Preflight) -> None:
    nomad.require_leader()
    try:
        versions = {node.version for node in nomad.nodes()}
    except HiddenError as error:
        raise HiddenError(f"Nomad's token may not read nodes (it needs node:read): {error}") from None
    product = "Nomad"
    with suppress(UnknownError):
        for tags in nomad.server_tags():
            versions.add(tags.build)
            product = tags.product
    found.remarks += _describe(product, f'region "{nomad.region}"', versions)
    for pattern in scope.namespaces or _namespace_patterns(nomad):
        if not nomad.may_read_jobs(pattern.replace("*", PROBE_NAME)):
            found.sees_all_jobs = False
            where = "every namespace" if pattern == "*" else f'the namespace "{pattern}"'
            found.gaps.append(
                f"Nomad's token lacks list-jobs or read-job in {where}; grant both, or pick with -namespace"
            )


def _namespace_patterns(nomad: NomadFacts) -> list[str]:
    """A namespace that is denied by name shows nowhere but in the token's own policies."""
    try:
        return sorted({"*", *nomad.namespaces_in_policies()})
    except UnknownError:  # ACLs are off, or it is a workload's identity.
        return ["*"]


def _check_consul(source: Source, scope: Scope, found: Preflight) -> None:
    try:
        found.layout = find_consul(source)._replace(regions=found.layout.regions)
    except UnknownError as error:
        if scope.consul == "optional" and "no agent answers" in str(error):
            found.remarks.append("No Consul answers on this machine, so only Nomad's catalog is audited.")
            return
        if error.status >= 500:
            raise UnknownError(f"Consul has no leader that answers: {error}") from None
        raise
    for datacenter in _chosen(found, "datacenter", scope.datacenters, found.layout.datacenters):
        with found.noting_gaps():
            consul = ConsulFacts(source, datacenter)
            consul.require_leader()
            if lacking := [kind for kind in ("service", "node") if not consul.may_read(kind, PROBE_NAME)]:
                raise HiddenError(f"Consul's token may not read every {' and every '.join(lacking)}")
            found.datacenters.append(datacenter)
    if found.datacenters:
        own = found.layout.own_agent or Identity("")
        where = "datacenter " + ", ".join(f'"{name}"' for name in found.datacenters)
        found.remarks += _describe(own.product, where, [own.version])


def _describe(program: str, where: str, versions: Iterable[str]) -> list[str]:
    known = sorted(filter(None, versions))
    lines = [f"{program} {', '.join(known) or 'of an unknown version'}, {where}: has a leader."]
    if program not in TESTED:
        return lines
    if untested := [each for each in known if ".".join(each.split(".")[:2]) not in TESTED[program]]:
        tested = " and ".join(TESTED[program])
        lines.append(f"Warning: the doctor is tested on {program} {tested}, not on {', '.join(untested)}.")
    return lines
