"""What the user asked to have examined."""

from typing import Literal

from msgspec import Struct

from muster.doctor.diagnose.finding import Owner


class Scope(Struct, frozen=True, kw_only=True, rename="pascal"):
    """An empty filter lets everything through."""

    consul: Literal["required", "optional", "off"] = "optional"
    regions: tuple[str, ...] = ()
    datacenters: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    jobs: tuple[str, ...] = ()
    services: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()  # Nomad's or Consul's names, or the starts of Nomad's ids.
    local_host: str = ""  # For -local: this machine's name, which serves where there is no Consul agent.
    settle_seconds: float | None = None

    def has_job(self, namespace: str, job_id: str) -> bool:
        """A periodic or parameterized job stands for its children too."""
        parent = job_id.partition("/dispatch-")[0].partition("/periodic-")[0]
        return allows(self.namespaces, namespace) and (allows(self.jobs, job_id) or parent in self.jobs)

    def has_owner(self, owner: Owner) -> bool:
        if not owner.job_id:
            return True
        return allows(self.regions, owner.region) and self.has_job(owner.namespace, owner.job_id)


def allows(chosen: tuple[str, ...], name: str) -> bool:
    return not chosen or name in chosen
