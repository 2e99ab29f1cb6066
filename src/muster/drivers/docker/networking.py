"""A container's network, ports and names."""

import re
from pathlib import Path
from typing import Any

from muster.drivers.docker.config import Config
from muster.drivers.driver import DriverError
from muster.model.network import Dns, PortMapping
from muster.model.process import DriverNetwork, Launch
from muster.text.suggest import did_you_mean


def environment_of(launch: Launch, config: Config) -> list[str]:
    mapped = {
        "NOMAD_PORT_" + re.sub(r"[^\w.]", "_", label): str(port)
        for label, port in config.get("port_map", {}).items()
    }
    return [f"{name}={value}" for name, value in (launch.environment | mapped).items()]


def add_network(request: dict[str, Any], launch: Launch, config: Config, folder: Path) -> dict[str, Path]:
    """Returns the files that must be mounted, which it writes to the folder. Blocks."""
    host, dns, published = request["HostConfig"], _dns(launch, config), _published(launch, config)
    if launch.sandbox and not config.get("network_mode"):
        if not launch.sandbox.container_id:
            raise DriverError("the allocation's network was not made for containers")
        if config.get("hostname"):
            raise DriverError(
                "a task in the group's network has its hostname, so set it in the network block"
            )
        host["NetworkMode"] = f"container:{launch.sandbox.container_id}"
        return _name_files(launch.sandbox.hosts_file, launch.sandbox.resolver_file, config, folder)
    mode = host["NetworkMode"] = config.get("network_mode", "")
    request |= {"Hostname": config.get("hostname", ""), "MacAddress": config.get("mac_address", "")}
    host["ExtraHosts"] = config.get("extra_hosts", [])
    if mode.startswith("container:"):
        return {}
    host |= {"Dns": dns.servers, "DnsSearch": dns.searches, "DnsOptions": dns.options}
    if mode not in ("host", "none"):
        bindings: dict[str, list[dict[str, str]]] = host.setdefault("PortBindings", {})
        for port, inner in published:
            for protocol in ("tcp", "udp"):
                bindings.setdefault(f"{inner}/{protocol}", []).append(
                    {"HostIp": port.address, "HostPort": str(port.value)}
                )
        request["ExposedPorts"] = {key: {} for key in bindings}
    addresses = {f"IPv{each}Address": config[key] for each in "46" if config.get(key := f"ipv{each}_address")}
    if addresses or config.get("network_aliases"):
        endpoint = {"IPAMConfig": addresses or None, "Aliases": config.get("network_aliases")}
        request["NetworkingConfig"] = {"EndpointsConfig": {mode or "bridge": endpoint}}
    return {}


def inner_ports(launch: Launch, config: Config) -> dict[str, int]:
    return {port.label: inner for port, inner in _published(launch, config)}


def network_of(details: Any, ports: dict[str, int], *, prefers_ipv6: bool) -> DriverNetwork | None:
    """As in Nomad, an address on any network but Docker's own bridge is meant to be advertised."""
    for name, network in (details["NetworkSettings"].get("Networks") or {}).items():
        if address := (prefers_ipv6 and network.get("GlobalIPv6Address")) or network.get("IPAddress"):
            return DriverNetwork(
                address=address,
                ports=ports,
                is_advertised=name != "bridge" or ":" in address,
            )
    return None


def _published(launch: Launch, config: Config) -> list[tuple[PortMapping, int]]:
    """Each with its number in the container."""
    by_label, mapped = {port.label: port for port in launch.ports}, config.get("port_map", {})
    for label in config.get("ports", ()):
        if label not in by_label:
            raise DriverError(f'no network block has the port "{label}".{did_you_mean(label, by_label)}')
    return [
        (port, mapped.get(label) or (port.to if port.to > 0 else port.value))
        for label, port in by_label.items()
        if label in mapped or label in config.get("ports", ()) or port.is_tasks_own
    ]


def _dns(launch: Launch, config: Config) -> Dns:
    group = launch.dns or Dns()
    return Dns(
        servers=config.get("dns_servers") or group.servers,
        searches=config.get("dns_search_domains") or group.searches,
        options=config.get("dns_options") or group.options,
    )


def _name_files(hosts_file: str, resolver_file: str, config: Config, folder: Path) -> dict[str, Path]:
    """The engine takes no such settings for a container that joins another. Each task gets its own copies."""
    texts = {}
    if hosts_file:
        extra = (each.partition(":") for each in config.get("extra_hosts", ()))
        texts["hosts"] = Path(hosts_file).read_text().splitlines()
        texts["hosts"] += [f"{address} {name}" for name, _, address in extra]
    if resolver_file:
        own = {
            "nameserver": config.get("dns_servers", []),
            "search": [" ".join(config.get("dns_search_domains", ()))],
            "options": [" ".join(config.get("dns_options", ()))],
        }
        replaced = tuple(word for word, values in own.items() if any(values))
        lines = [
            line for line in Path(resolver_file).read_text().splitlines() if not line.startswith(replaced)
        ]
        texts["resolv.conf"] = lines + [f"{word} {value}" for word in replaced for value in own[word]]
    for name, lines in texts.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
        (folder / name).chmod(0o644)
    return {f"/etc/{name}": folder / name for name in texts}
