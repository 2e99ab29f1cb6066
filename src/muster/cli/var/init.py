"""Write an example variable file."""

import json

import click

from muster.cli.command import argument, local_command, option, switch
from muster.cli.local_files import write_new
from muster.cli.output import say
from muster.cli.shell_words import shell_word

_VARIABLE = {"Path": "nomad/jobs/example", "Items": {"user": "app", "password": "change me"}}
_HCL = """\
# The tasks of job "example" may read this path without a policy. An argument of "var put" overrides it.
path = "nomad/jobs/example"

# namespace = "default"

# A template reads them as: {{ with nomadVar "nomad/jobs/example" }}{{ .user }}{{ end }}
items {
  user     = "app"
  password = "change me"
}
"""


@local_command("muster var init\nmuster var put @spec.nv.hcl")
@option("-out", "hcl|json", "The format; by default hcl.", type=click.Choice(["hcl", "json"]), default="hcl")
@switch("-quiet", "Say nothing on success.")
@argument("path", "[PATH]", type=str)
def command(out: str, quiet: bool, path: str | None) -> None:
    """PATH is spec.nv.hcl or spec.nv.json unless given. Only you may read it, and no file is overwritten."""
    path = path or f"spec.nv.{out}"
    write_new(path, _HCL if out == "hcl" else json.dumps(_VARIABLE, indent=2) + "\n", mode=0o600)
    if not quiet:
        say(f"Example variable specification written to {path}")
        say(f"Store it with: muster var put {shell_word(f'@{path}')}")
