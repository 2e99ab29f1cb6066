"""Nomad's rules: which there are, and what their short forms stand for."""

from collections.abc import Iterator
from typing import NamedTuple

from muster.acl.reading import allow_only, choice, choices, labelled
from muster.hcl.errors import HclError
from muster.hcl.syntax import Block
from muster.model.access import Rule

DENY = "deny"


class _Kind(NamedTuple):
    levels: dict[str, tuple[str, ...]]  # What each value of `policy` grants.
    others: tuple[str, ...] = ()  # More capabilities that a rule may list.
    is_named: bool = False

    @property
    def capabilities(self) -> tuple[str, ...]:
        """What a rule may list."""
        if not self.is_named:
            return self.others
        return tuple(
            dict.fromkeys((*(each for level in self.levels.values() for each in level), *self.others))
        )


_SCALING = ("list-scaling-policies", "read-scaling-policy", "read-job-scaling")
_READING = (
    *("list-jobs", "parse-job", "read-job", "csi-list-volume", "csi-read-volume", "host-volume-read"),
    *_SCALING,
)
_WRITING = (
    *_READING,
    *("scale-job", "submit-job", "dispatch-job", "read-logs", "read-fs", "alloc-exec", "alloc-lifecycle"),
    *("csi-write-volume", "csi-mount-volume", "submit-recommendation"),
    *("host-volume-create", "host-volume-register", "host-volume-write", "host-volume-delete"),
)
# Each allows one of the things that "submit-job" does.
_PARTS_OF_SUBMITTING = (
    *("register-job", "plan-job", "revert-job", "deregister-job", "purge-job", "evaluate-job", "stable-job"),
    *(
        "tag-job-version",
        "force-periodic-job",
        "delete-service-registration",
        "gc-allocation",
        "pause-allocation",
    ),
    *(f"{verb}-deployment" for verb in ("fail", "pause", "promote", "unblock", "cancel", "set-alloc-health")),
)
_OPERATOR_READING = ("keyring-read", "license-read")
_OPERATOR_WRITING = (*_OPERATOR_READING, "keyring-rotate", "keyring-delete", "snapshot-save")
_SENTINEL = ("sentinel-read", "sentinel-submit", "sentinel-delete")
_PLAIN: dict[str, tuple[str, ...]] = {DENY: (DENY,), "read": ("read",), "write": ("read", "write")}

KINDS = {
    "namespace": _Kind(
        {DENY: (DENY,), "read": _READING, "write": _WRITING, "scale": (*_SCALING, "read-job", "scale-job")},
        ("alloc-node-exec", "csi-register-plugin", "sentinel-override", *_PARTS_OF_SUBMITTING),
        is_named=True,
    ),
    "node_pool": _Kind({**_PLAIN, "write": ("read", "write", "delete")}, is_named=True),
    "host_volume": _Kind(
        {DENY: (DENY,), "read": ("mount-readonly",), "write": ("mount-readonly", "mount-readwrite")},
        is_named=True,
    ),
    "node": _Kind(_PLAIN),
    "agent": _Kind(_PLAIN),
    "operator": _Kind(
        {DENY: (DENY,), "read": ("read", *_OPERATOR_READING), "write": ("read", "write", *_OPERATOR_WRITING)},
        (DENY, *_OPERATOR_WRITING),
    ),
    "sentinel": _Kind(_PLAIN, (DENY, *_SENTINEL)),
    "quota": _Kind(_PLAIN),
    "plugin": _Kind({DENY: (DENY,), "list": ("list",), "read": ("list", "read"), "write": ("list", "read")}),
}
_VARIABLE_CAPABILITIES = (DENY, "list", "read", "write", "destroy")


def rules_in(block: Block) -> Iterator[Rule]:
    kind = KINDS[block.name]
    if not kind.is_named:
        allow_only(block.body, ["policy", "capabilities"] if kind.capabilities else ["policy"])
        yield Rule(kind=block.name, grants=_grants(block, kind))
        return
    for named in labelled(block):
        allow_only(named.body, ["policy", "capabilities"], ["variables"] if block.name == "namespace" else [])
        # As in Nomad, a rule with only variables is still the rule for its name, and so hides a pattern's.
        grants = _grants(named, kind) if named.body.attributes or not named.body.blocks else ()
        yield Rule(kind=block.name, name=named.name, is_pattern="*" in named.name, grants=grants)
        for variables in named.body.blocks:
            yield from _variable_rules(named.name, variables)


def _grants(block: Block, kind: _Kind) -> tuple[str, ...]:
    policy, listed = block.body.attributes.get("policy"), block.body.attributes.get("capabilities")
    if not (policy or listed):
        raise HclError(block.source, block.offset, "this rule grants nothing: give it a policy")
    by_level = kind.levels[choice(policy, kind.levels)] if policy else ()
    return tuple(sorted({*by_level, *(choices(listed, kind.capabilities) if listed else ())}))


def _variable_rules(namespace: str, variables: Block) -> Iterator[Rule]:
    allow_only(variables.body, blocks=["path"])
    for path in (each for block in variables.body.blocks for each in labelled(block)):
        allow_only(path.body, ["capabilities"])
        if path.name.startswith("/"):
            raise HclError(path.source, path.offset, 'no variable\'s path starts with "/"')
        if (listed := path.body.attributes.get("capabilities")) is None:
            raise HclError(path.source, path.offset, "this rule grants nothing: give it capabilities")
        granted = set(choices(listed, _VARIABLE_CAPABILITIES))
        yield Rule(
            kind="variables",
            name=namespace,
            path=path.name,
            is_pattern="*" in namespace + path.name,
            grants=tuple(sorted(granted | {"list"} if "read" in granted else granted)),
        )
