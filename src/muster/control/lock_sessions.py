"""Beginning and ending Consul's sessions."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from muster.control.key_draft import KeyDraft
from muster.control.refusal import RefusedError
from muster.model.key_value import LockDelay
from muster.model.lock_session import LockSession
from muster.model.moment import Moment, new_id
from muster.state.changes import Changes
from muster.state.host_contents import HostContents
from muster.state.state import State
from muster.text.duration import MINUTE

MAX_SESSIONS = 20_000
MAX_LOCK_DELAY = MINUTE


def create_session(state: State, moment: Moment, wanted: LockSession) -> Changes:
    if len(state.lock_sessions) >= MAX_SESSIONS:
        raise RefusedError(f"there are {MAX_SESSIONS:,} sessions, which is the most; destroy some first")
    if objection := _objection(HostContents(state, wanted.host), wanted):
        raise RefusedError(objection)
    node = state.hosts[wanted.host].name
    return Changes([replace(wanted, id=new_id(moment.random), node=node, create_index=moment.index)])


def end_sessions(state: State, moment: Moment, ids: Iterable[str]) -> Changes:
    """Their locks go in the same change."""
    sessions = list(filter(None, map(state.lock_sessions.get, ids)))
    draft, delays = KeyDraft(state, moment), []
    for session in sessions:
        for held in state.key_values.by("session", session.id):
            if session.behavior == "delete":
                draft.delete(held.key)
            else:
                draft.put(replace(held, session="", modify_index=moment.index))
            if session.lock_delay:
                until = moment.time + min(session.lock_delay, MAX_LOCK_DELAY)
                delays.append(LockDelay(key=held.key, until=until))
    keys = draft.changes()
    return Changes([*keys.put, *delays], [*keys.delete, *sessions])


def unhealthy_sessions(state: State, host_key: str) -> Iterator[str]:
    """The ids of those on this host that must end."""
    host, contents = state.hosts.get(host_key), HostContents(state, host_key)
    is_alive = host and host.agent and contents.view and not contents.view.is_down
    for session in state.lock_sessions.by("checked_host" if is_alive else "host", host_key):
        if _objection(contents, session):
            yield session.id


def is_in_force(delay: LockDelay, moment: Moment) -> bool:
    """A clock that is set far back must not shut a key for that long."""
    return 0 < delay.until - moment.time <= 2 * MAX_LOCK_DELAY


def collect_lock_delays(state: State, moment: Moment) -> Changes:
    return Changes(delete=[each for each in state.lock_delays if not is_in_force(each, moment)])


def _objection(contents: HostContents, session: LockSession) -> str:
    if contents.view is None:
        return f'Missing node registration: no node is named "{session.node}"'
    for check_id in session.checks:
        check = contents.check(check_id)
        if check is None:
            return f"Missing check '{check_id}' registration"
        if check.status == "critical":
            return f"Check '{check_id}' is in critical state"
    return ""
