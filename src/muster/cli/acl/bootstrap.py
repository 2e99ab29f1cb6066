"""Create the first management token."""

from muster.cli.acl.token.display import say_token
from muster.cli.api_command import api_command
from muster.cli.command import argument, json_switch
from muster.cli.errors import CommandError
from muster.cli.local_files import display_name, read_text
from muster.client.nomad import NomadClient

MAX_SECRET_FILE_BYTES = 1024


@api_command("muster acl bootstrap\nmuster acl bootstrap secret.txt")
@json_switch
@argument("path", "[PATH]", type=str)
def command(client: NomadClient, as_json: bool, path: str | None) -> None:
    """It works once. PATH is a file, or - for standard input, with a UUID that is to be the secret."""
    request = None
    if path is not None:
        if not (secret := read_text(path, MAX_SECRET_FILE_BYTES).strip()):
            raise CommandError(f"{display_name(path)} is empty")
        request = {"BootstrapSecret": secret}
    say_token(client.put("acl", "bootstrap", body=request), as_json)
