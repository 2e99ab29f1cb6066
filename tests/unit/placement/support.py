"""Short ways to write jobs, and to read what became of them."""

from collections import Counter

from msgspec.structs import replace

from muster.control.cluster import set_scheduler_config
from tests.harness import jobs

AT_ONCE = {"MaxParallel": 0}  # No deployment, so an update needs no reports.


def rule(left, operand="=", right="", **fields):
    return {"LTarget": left, "Operand": operand, "RTarget": right, **fields}


DISTINCT_HOSTS = rule("", "distinct_hosts", "true")


def spread(attribute, weight=50, **percents):
    targets = [{"Value": value, "Percent": percent} for value, percent in percents.items()]
    return {"Attribute": attribute, "Weight": weight, "SpreadTarget": targets}


def network(**ports):
    """Each port is its number, 0 if it is dynamic, or else its fields."""
    fields = [
        {"Label": label, **(port if isinstance(port, dict) else {"Value": port})}
        for label, port in ports.items()
    ]
    static = [port for port in fields if port.get("Value")]
    return [{"ReservedPorts": static, "DynamicPorts": [port for port in fields if port not in static]}]


def group(count=1, memory=100, resources=None, task=None, **fields):
    sized = jobs.task("t", "/bin/sleep", "999", Resources={"MemoryMB": memory, **(resources or {})})
    return jobs.group(sized | (task or {}), **{"Count": count, "Networks": [], **fields})


def job(name="web", count=1, memory=100, **fields):
    return jobs.job(group(count, memory), name=name, **fields)


def configure(world, **settings):
    world.decide(set_scheduler_config, config=replace(world.state.scheduler_config, **settings))


def of_job(world, name="web"):
    return [each for each in world.live() if each.assignment.job_id == name]


def by_node(world, name="web"):
    return Counter(each.node_id for each in of_job(world, name))


def failure(world, name="web"):
    (blocked,) = (each for each in world.state.evaluations.by("status", "blocked") if each.job_id == name)
    (found,) = blocked.failures.values()
    return found
