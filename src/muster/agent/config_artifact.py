"""The client's artifact block."""

from muster.agent.config_rules import without_effect
from muster.agent.config_settings import Rule, Settings
from muster.node.artifacts.settings import ArtifactSettings

CLIENT_RULES: dict[str, Rule] = without_effect("artifact")


def artifact_settings(settings: Settings) -> ArtifactSettings:
    return ArtifactSettings()
