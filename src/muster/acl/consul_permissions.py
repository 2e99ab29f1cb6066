"""What Consul's rules allow. The rule for the very name counts, else the longest prefix."""

from typing import Literal

from muster.model.access import Grant

Level = Literal["read", "list", "write"]
Resource = Literal["service", "node", "agent", "key", "session", "event", "query", "intention"]
Switch = Literal["acl", "operator", "keyring", "mesh", "peering"]

_PRECEDENCE = ("read", "list", "write", "deny")  # Of two rules for one name, the later counts.
_ALLOWED_BY = {"read": ("read", "list", "write"), "list": ("list", "write"), "write": ("write",)}


class ConsulPermissions:
    def __init__(self, grant: Grant) -> None:
        self._grant = grant
        self._exact: dict[str, dict[str, str]] = {}
        self._prefixes: dict[str, dict[str, str]] = {}  # The longest first.
        for rule in sorted(grant.rules, key=lambda rule: -len(rule.name)):
            if rule.kind.startswith("consul:"):
                by_resource = self._prefixes if rule.is_pattern else self._exact
                levels = by_resource.setdefault(rule.kind.removeprefix("consul:"), {})
                levels[rule.name] = max(*rule.grants, levels.get(rule.name, "read"), key=_PRECEDENCE.index)

    def allows(self, resource: Resource, name: str, level: Level) -> bool:
        return self._grant.is_management or self._level(resource, name) in _ALLOWED_BY[level]

    def cluster(self, switch: Switch, level: Level) -> bool:
        return self._grant.is_management or self._level(switch, "") in _ALLOWED_BY[level]

    def _level(self, resource: str, name: str) -> str:
        """Empty if no rule speaks of it."""
        if level := self._exact.get(resource, {}).get(name):
            return level
        prefixes = self._prefixes.get(resource, {})
        return next((level for prefix, level in prefixes.items() if name.startswith(prefix)), "")
