"""Print or install the script with which a shell completes commands, flags and names."""

import click

from muster.cli.command import argument, local_command, switch
from muster.cli.completing import SHELLS
from muster.cli.output import say


@local_command(
    'muster completion -install\nmuster completion -uninstall zsh\neval "$(muster completion bash)"'
)
@switch("-install", "Have every new shell load it.")
@switch("-uninstall", "Undo -install.")
@argument("shell", "[SHELL]", type=click.Choice(SHELLS))
def command(install: bool, uninstall: bool, shell: str | None) -> None:
    """SHELL is bash, zsh or fish. Without it, -install is for your login shell and for those that you have
    a start-up file for, and -uninstall is for all.
    """
    from muster.cli.completing import setup

    if install and uninstall:
        raise click.UsageError("give either -install or -uninstall.")
    if install:
        for each in [shell] if shell else setup.shells_in_use():
            say(f"Installed for {each} in {setup.install(each)}. It takes effect in a new shell.")
    elif uninstall:
        removed = [each for each in ([shell] if shell else SHELLS) if setup.uninstall(each)]
        say(f"Uninstalled for {', '.join(removed)}." if removed else "Completion was not installed.")
    elif shell:
        say(setup.script(shell).rstrip())
    else:
        raise click.UsageError("name a shell (bash, zsh or fish), or give -install.")
