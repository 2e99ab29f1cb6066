"""Register a service that Muster does not run."""

from typing import Any

from muster.cli.command import COUNT, argument, key_values, option
from muster.cli.consul_command import consul_command
from muster.cli.errors import CommandError
from muster.cli.output import one_line, say
from muster.cli.service.definition_files import read_definitions
from muster.client.http import ConsulClient, Json

_EXAMPLE = """\
muster service register -name=db -address=10.0.0.5 -port=5432 -tag=primary
muster service register db.hcl"""


@consul_command(_EXAMPLE)
@option("-name", "NAME", "The service's name.")
@option("-id", "ID", "Unique on the agent. By default the name.")
@option("-address", "HOST", "By default the agent's.")
@option("-port", "N", "The service's port.", type=COUNT)
@option("-tag", "TAG", "Can be repeated.", "tags", multiple=True)
@option("-meta", "KEY=VALUE", "Can be repeated.", multiple=True)
@option("-tagged-address", "NAME=HOST[:PORT]", "Can be repeated.", "tagged", multiple=True)
@argument("paths", "[FILE...]", nargs=-1, type=str)
def command(client: ConsulClient, paths: tuple[str, ...], **flags: Any) -> None:
    """The agent owns it, keeps it across restarts and runs its checks. A FILE has Consul's `service` and
    `check` blocks, in HCL or JSON.
    """
    if paths and any(value not in (None, ()) for value in flags.values()):
        raise CommandError("give either files or flags such as -name, not both")
    if not (paths or flags["name"]):
        raise CommandError("give -name, or a file that defines services")
    for kind, body, name in (
        read_definitions(paths) if paths else [("service", _from_flags(**flags), flags["name"])]
    ):
        client.fetch("PUT", ("agent", kind, "register"), {"replace-existing-checks": kind == "service"}, body)
        say(f"Registered {kind}: {one_line(name)}")


def _from_flags(meta: tuple[str, ...], tagged: tuple[str, ...], **fields: Any) -> Json:
    addresses = {
        name: _tagged_address(value) for name, value in key_values("-tagged-address", tagged).items()
    }
    return fields | {"Meta": key_values("-meta", meta), "TaggedAddresses": addresses}


def _tagged_address(text: str) -> Json:
    host, colon, port = text.rpartition(":")
    if not colon or (":" in host and not host.endswith("]")) or text.endswith("]"):
        return {"Address": text.strip("[]")}
    if not (port.isascii() and port.isdigit() and len(port) <= 5):
        raise CommandError(f'the port of -tagged-address "{text}" is not a number')
    return {"Address": host.strip("[]"), "Port": int(port)}
