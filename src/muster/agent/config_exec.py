"""The plugin blocks of raw_exec, exec and java, and the client's keys for them."""

from muster.agent.config_rules import boolean, is_set, last, no_effect, only, without_effect
from muster.agent.config_settings import Rule, Settings
from muster.drivers.exec.settings import ExecSettings

_UNFILTERED = "tasks would run without this restriction"
_RAW_EXEC: dict[str, Rule] = {
    "args": no_effect,
    "config": {
        "enabled": last(boolean),
        "no_cgroups": no_effect,
        "denied_envvars": only(is_set, (False,), _UNFILTERED),
        "denied_host_gids": only(is_set, (False,), _UNFILTERED),
        "denied_host_uids": only(is_set, (False,), _UNFILTERED),
    },
}

PLUGIN_RULES: dict[str, Rule] = {"raw_exec": _RAW_EXEC}
OPTION_RULES: dict[str, Rule] = {
    "env.denylist": only(is_set, (False,), _UNFILTERED),
    "env.blacklist": only(is_set, (False,), _UNFILTERED),
}
CLIENT_RULES: dict[str, Rule] = without_effect("cgroup_parent chroot_env users")


def exec_settings(settings: Settings) -> ExecSettings:
    return ExecSettings()
