"""Print a new root key, for the servers' root_key_file."""

import binascii
import os

from muster.cli.command import local_command
from muster.cli.output import say

ROOT_KEY_BYTES = 32


@local_command("(umask 077; muster operator root keygen > root.key)")
def command() -> None:
    """All servers of a cluster need the same one. Without it, no variable in a snapshot can be read."""
    say(binascii.b2a_base64(os.urandom(ROOT_KEY_BYTES), newline=False).decode())
