"""The rules that the bridge needs as a whole, and what the host's rules say of ports. It blocks."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from muster.drivers.driver import DriverError
from muster.node.network.bridges import Bridge, gateway_of
from muster.node.network.programs import Programs

ADMIN_CHAIN = "MUSTER-ADMIN"  # The firewall plugin leads forwarded packets through it, before any policy.
_FORWARD = re.compile(r"-A (\S+)(?:.* -d (\S+))?.* --dport (\d+) .*-j DNAT --to-destination ([\d.]+)")

Listing = list[tuple[str, str]]
"""Each chain and rule as iptables-save writes it, with its table."""


class Rule(NamedTuple):
    table: str
    chain: str
    words: str
    goes_first: bool = False


class Forward(NamedTuple):
    chain: str
    addresses: IPv4Network
    port: int
    target: IPv4Address


def rules_of(bridge: Bridge, *, serves_dns: bool) -> list[Rule]:
    name, subnet = bridge
    # portmap has the bridge route 127.0.0.0/8, which would open the host's loopback ports to tasks.
    to_loopback = f"-i {name} -d 127.0.0.0/8 -m conntrack ! --ctstate RELATED,ESTABLISHED,DNAT -j DROP"
    rules = [
        Rule("filter", "INPUT", to_loopback, goes_first=True),
        Rule("filter", ADMIN_CHAIN, f"-o {name} -d {subnet} -j ACCEPT"),
        Rule("nat", "POSTROUTING", f"-s {subnet} ! -o {name} -j MASQUERADE"),
    ]
    if serves_dns:
        rules += [Rule("filter", "INPUT", f"{each} -j ACCEPT", goes_first=True) for each in _queries(bridge)]
    return rules


def dns_detour(bridge: Bridge, server: str) -> list[Rule]:
    """While the agent does not listen, the kernel takes the tasks' queries to this server."""
    return [
        Rule("nat", "PREROUTING", f"{each} {ending}")
        for each in _queries(bridge)
        for ending in ("-m socket -j ACCEPT", f"-j DNAT --to-destination {server}")
    ]


def _queries(bridge: Bridge) -> list[str]:
    return [
        f"-i {bridge.name} -d {gateway_of(bridge.subnet)} -p {each} --dport 53" for each in ("udp", "tcp")
    ]


class Firewall:
    """Each of its rules has a comment with the node's mark, and is found again by that alone."""

    def __init__(self, mark: str, programs: Programs) -> None:
        self._mark, self._programs = mark, programs

    def read(self) -> Listing:
        table, found = "", []
        for line in self._programs.run("iptables-save").splitlines():
            if line.startswith("*"):
                table = line[1:]
            elif line.startswith((":", "-A")):
                found.append((table, line))
        return found

    def set_rules(self, present: Listing, needed: list[Rule], optional: list[Rule]) -> None:
        """The optional ones end at the first that the kernel lacks a module for."""
        wanted = {self._comment(rule) for rule in (*needed, *optional)}
        kept = set()
        for table, line in present:
            if own := re.search(rf"{self._mark}-[0-9a-f]{{8}}\b", line):
                if own[0] in wanted:
                    kept.add(own[0])
                else:
                    self._iptables(table, "-D", *line.replace('"', "").split()[1:])
        if needed and not any(line.startswith(f":{ADMIN_CHAIN} ") for _, line in present):
            self._programs.attempt("iptables", "-w", "-N", ADMIN_CHAIN)  # Another agent may be quicker.
        self._add(needed, kept)
        with suppress(DriverError):
            self._add(optional, kept)

    def _add(self, rules: list[Rule], kept: set[str]) -> None:
        for rule in rules:
            if (comment := self._comment(rule)) not in kept:
                verb, words = "-I" if rule.goes_first else "-A", rule.words.split()
                self._iptables(rule.table, verb, rule.chain, "-m", "comment", "--comment", comment, *words)

    def _comment(self, rule: Rule) -> str:
        return f"{self._mark}-{zlib.crc32(repr(rule).encode()):08x}"

    def _iptables(self, table: str, *words: str) -> None:
        self._programs.run("iptables", "-w", "-t", table, *words)


def foreign_forwards(present: Listing, own: IPv4Network, mark: str) -> Iterator[Forward]:
    """The ports that Docker, Nomad or another agent lead elsewhere, with no socket to show for it."""
    for table, line in present:
        if table == "nat" and mark not in line and "! -d" not in line and (found := _FORWARD.match(line)):
            forward = Forward(
                found[1], IPv4Network(found[2] or "0.0.0.0/0"), int(found[3]), IPv4Address(found[4])
            )
            if forward.target not in own:
                yield forward


def plugins_rules(present: Listing, address: str) -> list[str]:
    """Those of the firewall and portmap plugins for one namespace."""
    pattern = re.compile(rf"-A CNI-(FORWARD|DN-).* {re.escape(address)}(/32 |:)")
    return [line for _, line in present if pattern.match(line)]


def has_common_chains(present: Listing, *, for_ports: bool) -> bool:
    """By the last rule that each plugin adds for all namespaces."""
    jumps = {(line.split()[1], line.split()[-1]) for _, line in present}
    return ("CNI-FORWARD", ADMIN_CHAIN) in jumps and (
        not for_ports or ("OUTPUT", "CNI-HOSTPORT-DNAT") in jumps
    )
