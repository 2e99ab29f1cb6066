"""Create or update a namespace."""

from pathlib import Path

from muster.cli.api_command import api_command
from muster.cli.command import argument, as_text, option, switch
from muster.cli.errors import CommandError
from muster.cli.local_files import display_name, read_text
from muster.cli.output import say
from muster.client.errors import RefusedError
from muster.client.http import Json
from muster.client.nomad import NomadClient

MAX_NAMESPACE_FILE_BYTES = 1024 * 1024
_FIELDS = {"name": "Name", "description": "Description", "meta": "Meta"}


@api_command('muster namespace apply -description "Before production" staging')
@option("-description", "TEXT", "What the namespace is for.")
@switch("-json", "INPUT is a JSON file. It is recognised without this too.", "is_json")
@argument("source", "INPUT", type=str, completes="FILE")
def command(client: NomadClient, description: str | None, is_json: bool, source: str) -> None:
    """INPUT is a name, or an HCL or JSON file with name, description and meta, or - for standard input."""
    if is_json or source == "-" or _is_file(source):
        namespace = _read_file(source)
    else:
        namespace = _existing(client, as_text(source))
    if description is not None:
        namespace["Description"] = description
    client.put("namespace", body=namespace)
    say(f'Successfully applied namespace "{namespace["Name"]}"!')


def _is_file(source: str) -> bool:
    try:
        return Path(source).is_file()
    except OSError:
        return False


def _existing(client: NomadClient, name: str) -> Json:
    """A write replaces the whole namespace, so it starts from what is there."""
    if not name:
        raise CommandError("the namespace's name is empty")
    try:
        return client.get("namespace", name)
    except RefusedError as error:
        if error.status != 404:
            raise
        return {"Name": name}


def _read_file(path: str) -> Json:
    from muster.hcl.errors import HclError
    from muster.hcl.evaluator import constant
    from muster.hcl.legacy import parse_legacy

    namespace: Json = {}
    try:
        body = parse_legacy(read_text(path, MAX_NAMESPACE_FILE_BYTES), display_name(path))
        for attribute in body.attributes.values():
            if attribute.name.lower() not in _FIELDS:
                raise attribute.error(f'"{attribute.name}" is not supported here', attribute.name, _FIELDS)
            namespace[_FIELDS[attribute.name.lower()]] = constant(attribute.expression)
        for block in body.blocks:
            if block.name.lower() != "meta" or block.body.blocks:
                raise block.error("the only block that is supported here is meta, with plain values")
            values = {name: constant(entry.expression) for name, entry in block.body.attributes.items()}
            namespace["Meta"] = (namespace.get("Meta") or {}) | values
        if not namespace.get("Name"):
            raise body.error("the namespace has no name")
    except HclError as error:
        raise CommandError(str(error)) from None
    return namespace
