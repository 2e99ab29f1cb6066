"""The client's host_volume blocks."""

from muster.agent.config_rules import without_effect
from muster.agent.config_settings import Rule, Settings
from muster.model.volume import HostVolume

CLIENT_RULES: dict[str, Rule] = without_effect("host_volume")


def host_volumes(settings: Settings) -> tuple[HostVolume, ...]:
    return ()
