"""A real interactive shell on a terminal, with Muster's completion installed as a user would install it."""

import itertools
import subprocess
from contextlib import contextmanager

from tests.harness.console import in_terminal
from tests.harness.programs import MUSTER, clean_environment, require
from tests.harness.waiting import eventually

# It completes as the real one does, but only writes down the words of a command that is run.
_RECORDER = f"""#!/bin/sh
[ "$1" = __complete ] && exec {MUSTER} "$@"
printf '%s\\0' "$@" > "$HOME/words.new" && mv "$HOME/words.new" "$HOME/words"
"""
_STARTUP = {
    "bash": (".bashrc", "PS1='prompt-$((++n))> '"),
    "zsh": (".zshrc", "setopt prompt_subst; PS1='prompt-$n> '; precmd() { (( ++n )) }"),
    "fish": (
        ".config/fish/config.fish",
        'set -g n 1; set -g fish_autosuggestion_enabled 0; function fish_prompt; echo "prompt-$n> "; end\n'
        "function count_up --on-event fish_postexec; set -g n (math $n + 1); end",
    ),
}


class Shell:
    def __init__(self, name, terminal, home):
        self.name, self.terminal, self.home = name, terminal, home
        self._prompts = itertools.count(1)

    def begin(self, keys):
        self.terminal.wait_for(f"prompt-{next(self._prompts)}> ")
        self.terminal.type(keys)

    def finish(self, keys=""):
        """Presses Enter, and returns the words that `muster` got."""
        self.terminal.type(f"{keys}\r")
        record = self.home / "words"

        def has_run():
            self.terminal.shows("")
            assert record.exists(), self.terminal.screen[-2000:]
            return True

        eventually(has_run)
        words = record.read_bytes().decode().split("\0")[:-1]
        record.unlink()
        return words

    def __call__(self, keys):
        self.begin(keys)
        return self.finish()


@contextmanager
def interactive_shell(name, home, **variables):
    program = require(name)
    startup, text = _STARTUP[name]
    # With that folder there, fish does not set out to read all the manual pages.
    for folder in ("bin", ".config/fish", ".local/share/fish/generated_completions"):
        (home / folder).mkdir(parents=True)
    (home / startup).write_text(f"{text}\ncd")
    (home / "bin/muster").write_text(_RECORDER)
    (home / "bin/muster").chmod(0o755)
    inherited = clean_environment()
    environment = {
        **{key: value for key, value in inherited.items() if not key.startswith(("XDG_", "ZDOTDIR", "LC_"))},
        "HOME": str(home),
        "PATH": f"{home / 'bin'}:{inherited['PATH']}",
        "TERM": "xterm",
        "LANG": "C.UTF-8",
        "MUSTER_COMPLETION_TIMEOUT": "60s",
        **variables,
    }
    subprocess.run([MUSTER, "completion", "-install", name], env=environment, check=True, capture_output=True)
    with in_terminal([program, "-i"], environment, columns=200) as terminal:
        yield Shell(name, terminal, home)
