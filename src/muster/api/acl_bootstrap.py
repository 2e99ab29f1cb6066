"""Gives out the first management token, and another to whoever can write to the leader's data folder."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from muster.api.acl_calls import new_secret
from muster.api.call import Call
from muster.api.messages import HttpError
from muster.control.acl.bootstrap import bootstrap, require_open
from muster.model.token import Bootstrap, Token, digest_of
from muster.wire.acl import BootstrapBody

_RESET_FILE = "acl-bootstrap-reset"
_LONGEST_RESET_FILE = 64


async def issue_first_token(call: Call) -> tuple[Token, str]:
    chosen, offload = call.body(BootstrapBody, optional=True).bootstrap_secret, call.agent.runtime.offload
    folder = Path(call.agent.about.data_dir)
    paths = (folder / "server" / _RESET_FILE, folder / _RESET_FILE)  # Nomad's place, and Consul's.
    is_reset = Bootstrap.key in call.state.bootstraps
    reset_index = await offload(partial(_reset_index, paths)) if is_reset else 0
    require_open(call.state, reset_index)  # First, so that a stranger learns nothing of `chosen`.
    secret = new_secret(call, chosen, "BootstrapSecret")
    commit = await call.server.submit(partial(bootstrap, digest=digest_of(secret), reset_index=reset_index))
    token = commit.changes.written(Token)[0]
    call.record = token.accessor_id
    if is_reset:
        await offload(partial(_remove, paths))  # Or a restored snapshot would make it valid again.
    return token, secret


def _reset_index(paths: tuple[Path, ...]) -> int:
    """0 if there is none."""
    for path in paths:
        try:
            with path.open("rb") as file:
                text = file.read(_LONGEST_RESET_FILE).decode("utf-8-sig", errors="replace").strip()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            raise HttpError(400, f"the leader cannot read its {_RESET_FILE}: {error.strerror}") from None
        if not (text.isascii() and text.isdigit()):
            raise HttpError(400, f"the leader's {_RESET_FILE} must hold the reset index and nothing else")
        return int(text)
    return 0


def _remove(paths: tuple[Path, ...]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
