"""Is an entry by which a Nomad agent advertises itself a leftover?"""

from muster.doctor.diagnose import causes
from muster.doctor.diagnose.consul_records import Service
from muster.doctor.diagnose.finding import Finding
from muster.doctor.diagnose.ids import agent_role
from muster.doctor.diagnose.site import Site
from muster.doctor.diagnose.subject import ConsulEntry

_PATIENCE_SECONDS = 15  # Longer than the interval of the agents' own checks.


def judge_agent_entry(site: Site, service: Service) -> Finding | None:
    """An entry goes only in favour of a newer one, so an agent is never left without."""
    role, where = agent_role(service.id), site.where(service)
    newer = [
        each
        for each in site.services.values()
        if (agent_role(each.id), each.port) == (role, service.port)
        and each.create_index > service.create_index
    ]
    working = [each for each in newer if site.has_passing_check(each.id)]
    if twin := next((each for each in working if site.where(each) == where), None):
        evidence = f"The newer entry {twin.id} is for the same {role}, at {where}."
    elif working and not site.has_passing_check(service.id) and site.knock(service) != "accepts":
        evidence = (
            f"Nothing answers at {where}, and a newer entry has the {role} at {site.where(working[0])}."
        )
    else:
        return None
    return Finding(
        ConsulEntry(site.datacenter, site.name, service.id),
        "stale-agent",
        "consul",
        site.name,
        evidence,
        causes.STALE_AGENT,
        _PATIENCE_SECONDS,
        mark=service.create_index,
        service_id=service.id,
        service_name=service.service,
        datacenter=site.datacenter,
        takes_traffic=site.takes_traffic(service.id),
        remedy=site.removal((service.id,)),
    )
