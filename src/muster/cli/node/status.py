"""List nodes, or show one with its allocations."""

from typing import Any

from muster.cli import rows
from muster.cli.api_command import api_command
from muster.cli.command import argument, json_switch, switch, verbose_switch
from muster.cli.errors import CommandError
from muster.cli.formats import megabytes, timestamp
from muster.cli.lookup import find_node
from muster.cli.output import fields, records, say, say_json, say_section
from muster.cli.paging import paging_options, read_page
from muster.client.http import Json
from muster.client.nomad import NomadClient


@api_command("muster node status\nmuster node status -self -verbose")
@switch("-self", "Show the node of the agent that is asked.", "own")
@switch("-allocs", "In the list, count each node's running allocations.", "with_counts")
@switch("-quiet", "In the list, print only ids.")
@switch("-short", "Show only the node itself.")
@json_switch
@verbose_switch
@paging_options
@argument("prefix", "[NODE]")
def command(
    client: NomadClient,
    prefix: str | None,
    own: bool = False,
    with_counts: bool = False,
    quiet: bool = False,
    short: bool = False,
    as_json: bool = False,
    verbose: bool = False,
    **paging: Any,
) -> None:
    if own and prefix is not None:
        raise CommandError("give either -self or a node's id")
    if not own and prefix is None:
        nodes = read_page(client, "nodes", **paging)
        if as_json:
            say_json(nodes)
        elif quiet:
            for node in nodes:
                say(node["ID"])
        else:
            say(records((_row(client, node, with_counts, verbose) for node in nodes), "No nodes registered"))
        return
    node = client.get("node", _own_id(client) if prefix is None else find_node(client, prefix)["ID"])
    if as_json:
        say_json(node)
        return
    say(_describe(node))
    if not short:
        _say_details(node, client.get("node", node["ID"], "allocations") or [], verbose)


def _row(client: NomadClient, node: Json, with_counts: bool, verbose: bool) -> rows.Row:
    row = rows.node(node, verbose)
    if with_counts:
        allocations = client.get("node", node["ID"], "allocations") or ()
        row["Running Allocs"] = sum(each["ClientStatus"] == "running" for each in allocations)
    return row


def _own_id(client: NomadClient) -> str:
    node_id = ((client.get("agent", "self").get("stats") or {}).get("client") or {}).get("node_id")
    if not node_id:
        raise CommandError("-self needs an agent that is a node, and this one is only a server")
    return str(node_id)


def _describe(node: Json) -> str:
    drivers = sorted((node.get("Drivers") or {}).items())
    return fields(
        {
            "ID": node["ID"],
            "Name": node["Name"],
            "Node Pool": node.get("NodePool"),
            "Class": node.get("NodeClass"),
            "DC": node["Datacenter"],
            "Drain": bool(node.get("Drain")),
            "Eligibility": node.get("SchedulingEligibility"),
            "Status": node["Status"],
            **({"Reason": node["StatusDescription"]} if node.get("StatusDescription") else {}),
            "Driver Status": ",".join(
                name if driver.get("Healthy") else f"{name} (unhealthy)"
                for name, driver in drivers
                if driver.get("Detected")
            ),
        }
    )


def _say_details(node: Json, allocations: Json, verbose: bool) -> None:
    events = [
        {"Time": timestamp(event["Timestamp"]), "Subsystem": event["Subsystem"], "Message": event["Message"]}
        for event in reversed(node.get("Events") or [])
    ]
    if events:
        say_section("Node Events", records(events))
    say_section("Allocated Resources", records([_usage(node, allocations)]))
    listed = [
        {**rows.allocation(each, verbose), "Job ID": each["JobID"]} for each in rows.newest_first(allocations)
    ]
    say_section("Allocations", records(listed, "No allocations placed"))
    for part in ("Attributes", "Meta") if verbose else ():
        if node.get(part):
            say_section(part, fields(dict(sorted(node[part].items()))))


def _usage(node: Json, allocations: Json) -> rows.Row:
    live = [each for each in allocations if each["ClientStatus"] in ("pending", "running")]
    tasks = [
        task for each in live for task in ((each.get("AllocatedResources") or {}).get("Tasks") or {}).values()
    ]

    def used_and_offered(kind: str, field: str) -> tuple[int, int]:
        def amount(resources: Json) -> int:
            return int(((resources or {}).get(kind) or {}).get(field) or 0)

        return sum(map(amount, tasks)), amount(node.get("NodeResources")) - amount(
            node.get("ReservedResources")
        )

    return {
        "CPU": "{}/{} MHz".format(*used_and_offered("Cpu", "CpuShares")),
        "Memory": "/".join(map(megabytes, used_and_offered("Memory", "MemoryMB"))),
        "Alloc Count": len(live),
    }
