"""List the services that have a ready instance."""

from muster.cli.api_command import api_command
from muster.cli.command import json_switch, switch
from muster.cli.output import complain, records, say, say_json
from muster.client.http import Json
from muster.client.nomad import NomadClient
from muster.text.counting import counted


@api_command("muster service list\nmuster service list -all -namespace '*'")
@switch("-all", "Include services with no ready instance.", "unready_too")
@json_switch
def command(client: NomadClient, unready_too: bool, as_json: bool) -> None:
    listing = client.get("services", all=unready_too) or []
    if as_json:
        say_json(listing)
        return
    services = flatten(listing)
    with_namespace = client.settings.namespace == "*"
    say(records((service_row(each, with_namespace) for each in services), "No service registrations found"))
    if not services and not unready_too and (hidden := flatten(client.get("services", all=True))):
        complain(f"There is no ready instance of {counted(len(hidden), 'service')}; -all lists those too.")


def flatten(listing: Json) -> list[Json]:
    """The API groups services by namespace."""
    services = [
        {**service, "Namespace": group["Namespace"]}
        for group in listing or ()
        for service in group["Services"] or ()
    ]
    return sorted(services, key=lambda service: (service["Namespace"], service["ServiceName"]))


def service_row(service: Json, with_namespace: bool = True) -> dict[str, object]:
    return {
        "Service Name": service["ServiceName"],
        **({"Namespace": service["Namespace"]} if with_namespace else {}),
        "Tags": f"[{','.join(sorted(service.get('Tags') or ()))}]",
    }
