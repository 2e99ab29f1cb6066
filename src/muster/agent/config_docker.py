"""The docker driver's plugin block."""

from muster.agent.config_rules import no_effect
from muster.agent.config_settings import Rule, Settings
from muster.drivers.docker.settings import DockerSettings

PLUGIN_RULES: dict[str, Rule] = {"docker": no_effect}


def docker_settings(settings: Settings) -> DockerSettings:
    return DockerSettings()
