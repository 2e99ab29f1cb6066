"""Remove a key that is no longer active."""

from muster.cli.api_command import api_command
from muster.cli.command import argument, not_empty, switch
from muster.cli.lookup import only_match
from muster.cli.operator.root.keyring.list import key_row
from muster.cli.output import say
from muster.client.nomad import NomadClient

_WHOLE_ID_CHARACTERS = 36


@api_command("muster operator root keyring remove d93f4d58")
@switch("-force", "Even if variables or identities still depend on it.")
@argument("key_id", "KEY", type=not_empty, completes="ROOT_KEY")
def command(client: NomadClient, force: bool, key_id: str) -> None:
    """KEY is its id, or the start of it."""
    if len(key_id) < _WHOLE_ID_CHARACTERS:
        keys = client.get("operator", "keyring", "keys") or ()
        matches = [key for key in keys if key["KeyID"].startswith(key_id)]
        key_id = only_match(None, "key", key_id, matches, lambda key: key_row(key, verbose=True))["KeyID"]
    client.delete("operator", "keyring", "key", key_id, force=force)
    say(f"Removed encryption key {key_id}")
