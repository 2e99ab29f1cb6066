"""The first management token, and the records that Consul's clients expect every cluster to have."""

from collections.abc import Iterator

from muster.control.acl.tokens import TokenOrder, new_token
from muster.control.refusal import RefusedError
from muster.model.acl_policy import GLOBAL_MANAGEMENT, GLOBAL_READ_ONLY, AclPolicy
from muster.model.moment import Moment
from muster.model.token import ANONYMOUS_ACCESSOR, ANONYMOUS_SECRET, Bootstrap, Token, digest_of
from muster.state.changes import Changes, Record
from muster.state.state import State

_BUILT_IN = (
    ("00000000-0000-0000-0000-000000000001", GLOBAL_MANAGEMENT, "write", "unlimited access"),
    ("00000000-0000-0000-0000-000000000002", GLOBAL_READ_ONLY, "read", "read access to all of Consul's API"),
)


class AlreadyBootstrappedError(RefusedError):
    def __init__(self, reset_index: int, offered_index: int) -> None:
        self.reset_index = reset_index
        super().__init__(
            f"Invalid bootstrap reset index (specified {offered_index}, reset index: {reset_index})"
            if offered_index
            else f"ACL bootstrap already done (reset index: {reset_index})"
        )


def require_open(state: State, reset_index: int) -> None:
    done = state.bootstraps.get(Bootstrap.key)
    if done and done.index != reset_index:
        raise AlreadyBootstrappedError(done.index, reset_index)


def bootstrap(state: State, moment: Moment, digest: str, reset_index: int = 0) -> Changes:
    """A reset index works once, since this moves it. No limit applies: it may be the only way back in."""
    require_open(state, reset_index)
    order = TokenOrder(name="Bootstrap Token", is_management=True, is_global=True)
    token = new_token(state, moment, order, digest)
    return Changes([token, Bootstrap(index=moment.index), *_missing_built_ins(state, moment)])


def _missing_built_ins(state: State, moment: Moment) -> Iterator[Record]:
    for policy_id, name, level, grants in _BUILT_IN:
        if name not in state.acl_policies:
            yield AclPolicy(
                id=policy_id,
                name=name,
                description=f"Builtin Policy that grants {grants}",
                rules=_consul_rules(level),
                create_index=moment.index,
                modify_index=moment.index,
            )
    if ANONYMOUS_ACCESSOR not in state.tokens:
        yield Token(
            accessor_id=ANONYMOUS_ACCESSOR,
            secret_digest=digest_of(ANONYMOUS_SECRET),
            name="Anonymous Token",
            has_firm_links=True,
            is_global=True,
            create_time=moment.time,
            create_index=moment.index,
            modify_index=moment.index,
        )


def _consul_rules(level: str) -> str:
    policy = f'policy = "{level}"'
    lines = [f'{each} = "{level}"' for each in ("acl", "keyring", "mesh", "operator", "peering")]
    for each in ("agent", "event", "key", "node", "query", "session"):
        lines.append(f'{each}_prefix "" {{\n  {policy}\n}}')
    lines.append(f'service_prefix "" {{\n  {policy}\n  intentions = "{level}"\n}}\n')
    return "\n".join(lines)
