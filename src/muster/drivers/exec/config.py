"""The keys that exec and java share, and what the node allows of them."""

from typing import Literal

from muster.drivers.driver import DriverError
from muster.drivers.exec.settings import PluginSettings
from muster.drivers.programs import BaseConfig
from muster.model.capabilities import CAPABILITIES, USUAL_CAPABILITIES, plain_capability


class IsolatedConfig(BaseConfig, kw_only=True):
    pid_mode: Literal["", "private", "host"] = ""
    ipc_mode: Literal["", "private", "host"] = ""
    cap_add: tuple[str, ...] = ()
    cap_drop: tuple[str, ...] = ()


class ExecConfig(IsolatedConfig, kw_only=True):
    command: str


def capabilities_of(config: IsolatedConfig, allow_caps: tuple[str, ...], *, is_root: bool) -> int:
    """Their bits. A user other than root has only those that it adds."""
    allowed, added = _expand(allow_caps), _expand(config.cap_add)
    if refused := sorted(added - allowed):
        raise DriverError(f"cap_add has {', '.join(refused)[:200]}, which this node's allow_caps does not")
    usual = allowed.intersection(USUAL_CAPABILITIES) if is_root else set()
    return sum(1 << CAPABILITIES.index(name) for name in usual - _expand(config.cap_drop) | added)


def own_namespaces(config: IsolatedConfig, plugin: PluginSettings, driver: str) -> set[str]:
    """Of "pid" and "ipc". Through either of the host's, a task reaches into others that have its user."""
    own = set()
    for kind, asked, usual, is_allowed in (
        ("pid", config.pid_mode, plugin.default_pid_mode, plugin.allow_host_pid_mode),
        ("ipc", config.ipc_mode, plugin.default_ipc_mode, plugin.allow_host_ipc_mode),
    ):
        if (asked or usual) == "private":
            own.add(kind)
        elif usual != "host" and not is_allowed:
            raise DriverError(
                f'{kind}_mode = "host" is not allowed on this node: '
                f'it takes allow_host_{kind}_mode = true in plugin "{driver}"'
            )
    return own


def _expand(names: tuple[str, ...]) -> set[str]:
    plain = set(map(plain_capability, names))
    return set(CAPABILITIES) if "all" in plain else plain
