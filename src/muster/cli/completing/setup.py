"""Puts the scripts where new shells load them, and takes them away."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from muster.cli.completing import SHELLS
from muster.cli.errors import CommandError

_LINE_START, _LINE_END = b"if [ -r ", b"; fi # muster completion"


def script(shell: str) -> str:
    return Path(__file__).with_name(f"muster.{shell}").read_text(encoding="utf-8")


def shells_in_use() -> list[str]:
    login_shell = Path(os.environ.get("SHELL", "")).name
    with _explained():
        found = [shell for shell in SHELLS if shell == login_shell or _startup_file(shell).exists()]
    if not found:
        raise CommandError("cannot tell which shell you use; name one: muster completion -install bash")
    return found


def install(shell: str) -> Path:
    """The script is saved, so that no shell has to start Python when it opens. Returns what loads it."""
    saved, startup = _saved_script(shell), _startup_file(shell)
    if "\n" in str(saved):
        raise CommandError(f"cannot install in {str(saved.parent)!r}: the name has a line feed")
    with _explained():
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(script(shell), encoding="utf-8")
        if shell == "fish":
            return saved
        content = startup.read_bytes() if startup.exists() else b""
        path = os.fsencode(shlex.quote(str(saved)))
        line = b"%b%b ]; then . %b%b" % (_LINE_START, path, path, _LINE_END)
        if line not in (each.strip() for each in content.splitlines()):
            _append(startup, (b"\n" if content and not content.endswith(b"\n") else b"") + line + b"\n")
    return startup


def uninstall(shell: str) -> bool:
    """Whether there was anything to remove."""
    saved, startup = _saved_script(shell), _startup_file(shell)
    with _explained():
        lines = startup.read_bytes().splitlines(keepends=True) if startup.exists() else []
        # One that the user has indented may be all that a block holds. Without the script it does nothing.
        kept = [
            line for line in lines if not (line.startswith(_LINE_START) and line.rstrip().endswith(_LINE_END))
        ]
        if kept != lines:
            _replace(startup.resolve(), b"".join(kept))
        was_saved = saved.exists()
        saved.unlink(missing_ok=True)
    return was_saved or kept != lines


def _append(path: Path, addition: bytes) -> None:
    """All or nothing, since half a line would be a syntax error in every new shell."""
    size = path.stat().st_size if path.exists() else 0
    file = path.open("ab")
    try:
        with file:
            file.write(addition)
    except OSError:
        os.truncate(path, size)
        raise


def _replace(path: Path, content: bytes) -> None:
    """In one step, so that a full disk cannot cost the user a start-up file."""
    draft = path.with_name(f"{path.name}.muster-{os.getpid()}")
    try:
        draft.touch(mode=0o600)
        draft.write_bytes(content)
        status = path.stat()
        draft.chmod(status.st_mode)
        os.chown(draft, status.st_uid, status.st_gid)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _startup_file(shell: str) -> Path:
    if shell == "fish":
        return _folder("XDG_CONFIG_HOME", ".config") / "fish/config.fish"
    return _folder("ZDOTDIR", "") / ".zshrc" if shell == "zsh" else Path.home() / ".bashrc"


def _saved_script(shell: str) -> Path:
    if shell == "fish":
        return _startup_file(shell).with_name("completions") / "muster.fish"
    return _folder("XDG_DATA_HOME", ".local/share") / "muster" / f"completion.{shell}"


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).absolute()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CommandError(f"cannot change {error.filename or 'the file'}: {error.strerror}") from None
