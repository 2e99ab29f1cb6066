"""Clones a repository, with none of the host's git config, helpers, hooks or keys."""

import os
import shlex
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

from muster.model.artifact_source import Source, without_login
from muster.node.artifacts.order import FetchError, Order

MAX_SUBMODULE_DEPTH = 8
_SSH_OPTIONS = (
    "BatchMode=yes",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "PreferredAuthentications=publickey",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
)
# So the password is in no command line, and not in the clone's config.
_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$ARTIFACT_USER" "$ARTIFACT_PASSWORD"; }; f'


def clone(source: Source, order: Order, tree: Path) -> None:
    git = _Git(_environment(source, order, tree.parent), tree.parent / "git.log")
    url = urlsplit(source.url)
    address = (url if url.scheme == "ssh" else without_login(url)).geturl()
    depth = [f"--depth={source.depth}"] if source.depth else []
    branch = [f"--branch={source.ref}"] if depth and source.ref else []
    git.run(tree, "clone", "--quiet", "--template=", *depth, *branch, "--", address, ".")
    if source.ref and not depth:
        git.run(tree, "checkout", "--quiet", source.ref, "--")
    _add_submodules(git, tree, MAX_SUBMODULE_DEPTH)


class _Git:
    def __init__(self, environment: dict[str, str], log: Path) -> None:
        self._environment, self._log = environment, log

    def run(self, folder: Path, *arguments: str) -> bytes:
        with self._log.open("w+b") as log:
            try:
                done = subprocess.run(
                    ["git", *arguments],
                    cwd=folder,
                    env=self._environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=log,
                )
            except FileNotFoundError:
                raise FetchError("git is not installed on this node") from None
            if done.returncode:
                log.seek(0)
                said = " ".join(log.read(1 << 16).decode(errors="replace").split())
                raise FetchError(f"git {arguments[0]} failed: {said}", is_recoverable=True)
        return done.stdout


def _add_submodules(git: _Git, folder: Path, levels: int) -> None:
    """Level by level: with a control character in a path, some versions of git write outside the clone."""
    if not (folder / ".gitmodules").exists():
        return
    entries = git.run(folder, "ls-files", "--stage", "-z").split(b"\0")
    paths = [os.fsdecode(entry.partition(b"\t")[2]) for entry in entries if entry.startswith(b"160000")]
    if not all(path.isprintable() for path in paths):
        raise FetchError("the path of a submodule has a control character")
    if paths and not levels:
        raise FetchError(f"its submodules are nested more than {MAX_SUBMODULE_DEPTH} deep")
    git.run(folder, "submodule", "--quiet", "update", "--init", "--checkout")
    for path in paths:
        _add_submodules(git, folder / path, levels - 1)


def _environment(source: Source, order: Order, scratch: Path) -> dict[str, str]:
    url, key = urlsplit(source.url), scratch / "key"
    config = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "gc.auto": "0"}
    if order.artifact.getter_insecure:
        config["http.sslVerify"] = "false"
    if url.scheme in ("http", "https") and url.username:
        config[f"credential.{url.scheme}://{without_login(url).netloc}.helper"] = _HELPER
    ssh = ["ssh", "-F", os.devnull, *(f"-o{option}" for option in _SSH_OPTIONS)]
    if source.ssh_key:
        key.touch(0o600)
        key.write_bytes(source.ssh_key.rstrip() + b"\n")
        ssh += ["-i", str(key)]
    else:  # It would try the agent's own.
        ssh.append("-oPubkeyAuthentication=no")
    environment = {
        **os.environ,
        "HOME": str(scratch),
        "LC_ALL": "C",
        "GIT_ALLOW_PROTOCOL": "http:https:ssh:git",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_COUNT": str(len(config)),
        "GIT_TEMPLATE_DIR": "",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_SSH_COMMAND": shlex.join(ssh),
        "GIT_SSH_VARIANT": "ssh",
        "ARTIFACT_USER": unquote(url.username or ""),
        "ARTIFACT_PASSWORD": unquote(url.password or ""),
    }
    if "SSL_CERT_FILE" in environment:
        environment.setdefault("GIT_SSL_CAINFO", environment["SSL_CERT_FILE"])
    if "HTTP_PROXY" in environment:  # Git reads this one only in lower case.
        environment.setdefault("http_proxy", environment["HTTP_PROXY"])
    for number, (name, value) in enumerate(config.items()):
        environment |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return environment
