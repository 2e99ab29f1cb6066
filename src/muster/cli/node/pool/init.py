"""Write an example node pool file."""

import json

import click

from muster.cli.command import argument, local_command, option, switch
from muster.cli.local_files import write_new
from muster.cli.output import say
from muster.cli.shell_words import shell_word

_POOL = {"Name": "example", "Description": "Machines that are set aside", "Meta": {"owner": "platform"}}
_HCL = """\
# A node joins with `client { node_pool = "example" }`, and a job with `node_pool = "example"`.
node_pool "example" {
  description = "Machines that are set aside"

  # Notes for people. The scheduler does not read them.
  meta {
    owner = "platform"
  }
}
"""


@local_command("muster node pool init\nmuster node pool apply pool.nomad.hcl")
@option("-out", "hcl|json", "The format; by default hcl.", type=click.Choice(["hcl", "json"]), default="hcl")
@switch("-quiet", "Say nothing on success.")
@argument("path", "[PATH]", type=str)
def command(out: str, quiet: bool, path: str | None) -> None:
    """PATH is pool.nomad.hcl or pool.nomad.json unless given. No file is ever overwritten."""
    path = path or f"pool.nomad.{out}"
    write_new(path, _HCL if out == "hcl" else json.dumps(_POOL, indent=2) + "\n")
    if not quiet:
        say(f"Example node pool written to {path}\nApply it with: muster node pool apply {shell_word(path)}")
