"""From the agent's config and the machine to a node's settings."""

import os
import secrets
from pathlib import Path

from muster import __version__
from muster.agent.config import AgentConfig, ClientConfig
from muster.host import fingerprint
from muster.model.node import Capacity, NodeProfile
from muster.node.settings import NodeSettings


def node_settings(
    config: AgentConfig, client: ClientConfig, folder: Path, http_address: str, servers: tuple[str, ...]
) -> NodeSettings:
    interface, address = fingerprint.task_address(client.network_interface)
    capacity = Capacity(
        cpu=client.cpu_total_compute or fingerprint.cpu_mhz(),
        memory_mb=client.memory_total_mb or fingerprint.memory_mb(),
        disk_mb=fingerprint.disk_mb(folder),
    )
    profile = NodeProfile(
        id="",
        name=config.name,
        datacenter=config.datacenter,
        region=config.region,
        address=address,
        interface=interface,
        http_address=http_address,
        home=fingerprint.home(folder),
        capacity=capacity,
        min_dynamic_port=client.min_dynamic_port,
        max_dynamic_port=client.max_dynamic_port,
        drivers=client.drivers,
        meta=client.meta,
        attributes={
            **fingerprint.attributes(),
            **{f"driver.{name}": "1" for name in client.drivers},
            "consul.datacenter": config.consul.datacenter,
            "unique.consul.name": config.name,
            "cpu.totalcompute": str(capacity.cpu),
            "memory.totalbytes": str(capacity.memory_mb << 20),
            "muster.version": __version__,
            "nomad.service_discovery": "true",
            "unique.network.ip-address": address,
            "unique.storage.bytestotal": str(capacity.disk_mb << 20),
        },
    )
    return NodeSettings(
        profile=profile,
        servers=servers,
        boot_id=fingerprint.boot_id(),
        environment=dict(os.environ),
        drain_delay=client.drain_delay,
        max_kill_timeout=client.max_kill_timeout,
        new_secret=secrets.token_hex(32),
    )
