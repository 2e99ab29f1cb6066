"""Show each change of a service's instances with its cause, or what was listed at some time."""

from muster.cli.api_command import api_command
from muster.cli.command import argument, json_switch, option
from muster.cli.errors import CommandError
from muster.cli.output import one_line, records, say, say_json
from muster.cli.service.past import TIME_FORMS, change_row, instance_row, local_time, route_of, time_parameter
from muster.client.http import Json
from muster.client.nomad import NomadClient
from muster.text.counting import counted


@api_command("muster service history -since 1h example-web\nmuster service history -at 14:05 example-web")
@option("-at", "TIME", f"Show the instances as they were then: {TIME_FORMS}.")
@option("-since", "TIME", "Show only the changes from then on.")
@json_switch
@argument("name", "SERVICE")
def command(client: NomadClient, at: str | None, since: str | None, as_json: bool, name: str) -> None:
    """The history outlives the service and its job, so the name must be given in full."""
    if at is not None and since is not None:
        raise CommandError("give either -at or -since")
    history = client.get(*route_of(name), at=time_parameter("-at", at), since=time_parameter("-since", since))
    if as_json:
        say_json(history)
    else:
        say(_changes(history, is_all=since is None) if at is None else _moment(history))


def _moment(history: Json) -> str:
    instances = history["Instances"]
    start = f'At {local_time(history["At"])}, "{one_line(history["Name"])}" had'
    if not instances:
        return f"{start} no instance."
    listed = sum(each["Listed"] for each in instances)
    summary = f"{start} {counted(len(instances), 'instance')}, {listed:,} listed."
    return f"{summary}\n\n{records(map(instance_row, instances))}"


def _changes(history: Json, *, is_all: bool) -> str:
    count, name = len(history["Instances"]), one_line(history["Name"])
    if history["Changes"]:
        body = records(map(change_row, history["Changes"]))
    elif count:
        body = f'No change: "{name}" has had the same {counted(count, "instance")} all along.'
    else:
        body = f'No change: "{name}" has had no instance in namespace "{one_line(history["Namespace"])}".'
    if is_all or history["Trimmed"]:
        begins = local_time(history["Begins"])
        if any(each["Time"] < history["Begins"] for each in history["Changes"]):
            return f"The history is whole only from {begins} on.\n\n{body}"
        return f"The history begins at {begins}.\n\n{body}"
    return body
