"""The client's keys for bridge networks."""

from muster.agent.config_rules import without_effect
from muster.agent.config_settings import Rule, Settings
from muster.node.network.settings import NetworkSettings

CLIENT_RULES: dict[str, Rule] = without_effect("""
    bridge_network_hairpin_mode bridge_network_name bridge_network_subnet cni_config_dir cni_path
""")


def network_settings(settings: Settings) -> NetworkSettings:
    return NetworkSettings()
