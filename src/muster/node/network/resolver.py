"""The hosts and resolver files of a namespace."""

from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from msgspec.structs import replace

from muster.drivers.driver import DriverError
from muster.model.network import Dns

HOST_FILE = Path("/etc/resolv.conf")
_BEHIND_SYSTEMD = Path("/run/systemd/resolve/resolv.conf")  # The servers that 127.0.0.53 asks.


def read_resolver(path: Path) -> Dns:
    servers: list[str] = []
    searches: list[str] = []
    options: list[str] = []
    with suppress(OSError):
        for line in path.read_text(errors="replace").splitlines():
            match line.partition("#")[0].partition(";")[0].split():
                case ["nameserver", server, *_]:
                    with suppress(ValueError):
                        servers.append(str(ip_address(server)))
                case ["search" | "domain", *names]:
                    searches = names
                case ["options", *words]:
                    options += words
    return Dns(servers=tuple(servers), searches=tuple(searches), options=tuple(options))


def inherited_resolver(paths: tuple[Path, ...] = (HOST_FILE, _BEHIND_SYSTEMD)) -> Dns:
    """The host's, with only the servers that a namespace can reach: it has its own loopback, and no IPv6."""
    found = [read_resolver(path) for path in paths]
    usable = [replace(each, servers=tuple(filter(_is_reachable, each.servers))) for each in found]
    return next((each for each in usable if each.servers), usable[0])


def resolver_text(asked: Dns | None, usual: Dns) -> str:
    asked = asked or Dns()
    for word in (*asked.servers, *asked.searches, *asked.options):
        _require_word(word, "dns")
    lines = [f"nameserver {server}" for server in asked.servers or usual.servers]
    if searches := asked.searches or usual.searches:
        lines.append(f"search {' '.join(searches)}")
    if options := asked.options or usual.options:
        lines.append(f"options {' '.join(options)}")
    return "".join(f"{line}\n" for line in lines)


def hosts_text(address: str, names: list[str]) -> str:
    for name in names:
        _require_word(name, "hostname")
    own = f"{address or '127.0.1.1'} {' '.join(dict.fromkeys(names))}\n"
    return f"127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n{own}"


def _is_reachable(server: str) -> bool:
    address = ip_address(server)
    return address.version == 4 and not (address.is_loopback or address.is_unspecified)


def _require_word(text: str, key: str) -> None:
    """Admission could not see what its variables would be."""
    if text.split() != [text] or not text.isprintable() or "#" in text:
        raise DriverError(f"the network's {key} must be a single word, and has become {text[:100]!r}")
