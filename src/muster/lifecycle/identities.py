"""When a task needs a new token of an identity, and what one means for the task."""

from msgspec.structs import replace

from muster.lifecycle.circumstances import Circumstances, record_event
from muster.lifecycle.observations import IdentityNews, KeyRemoved, RenewalSignalled, TokenLost, TokenStored
from muster.lifecycle.run import AllocationRun, HeldToken, TaskRun
from muster.lifecycle.tasks import ask_to_restart, ask_to_stop
from muster.model.task import Task
from muster.model.workload_identity import WorkloadIdentity
from muster.text.duration import SECOND

# All that a key has signed are renewed within this time of its removal, and not in the same instant.
REMOVAL_SPLAY = 5 * SECOND


def note_news(task: TaskRun, spec: Task, news: IdentityNews, now: Circumstances) -> None:
    identity = next(each for each in spec.all_identities if each.name == news.name)
    match news, task.tokens.get(news.name):
        case TokenStored(key_id=key_id), _:
            _note_token(task, identity, key_id, now)
        case TokenLost(), HeldToken() as held:
            _hold(task, identity, replace(held, is_lost=True))
        case KeyRemoved(), HeldToken() as held:
            soon = now.steady + now.random.randrange(REMOVAL_SPLAY)
            _hold(task, identity, replace(held, renew_at=min(soon, held.renew_at or soon)))
        case RenewalSignalled(problem=problem), _:
            task.renewed = tuple(name for name in task.renewed if name != identity.name)
            signal, subject = identity.change_signal, f"Identity[{identity.name}]"
            if problem:
                record_event(task, now, "Task hook failed", f"{subject}: failed to send {signal}: {problem}")
            else:
                message = f"{subject}: new Identity token acquired"
                record_event(task, now, "Signaling", message, task_signal=signal)


def _note_token(task: TaskRun, identity: WorkloadIdentity, key_id: str, now: Circumstances) -> None:
    previous = task.tokens.get(identity.name)
    if previous and not previous.is_due(now.steady):
        # Only the node's copy was lost. The process still has a good token, and is left alone until its time.
        _hold(task, identity, HeldToken(key_id=key_id, renew_at=previous.renew_at))
        return
    # Between a half and two thirds of its life, which leaves a third for an outage.
    life = identity.ttl and identity.ttl // 2 + now.random.randrange(identity.ttl // 6)
    _hold(task, identity, HeldToken(key_id=key_id, renew_at=life and now.steady + life))
    if previous and identity.change_mode in ("restart", "signal") and task.phase in ("starting", "running"):
        task.renewed = tuple(sorted({*task.renewed, identity.name}))


def _hold(task: TaskRun, identity: WorkloadIdentity, held: HeldToken) -> None:
    task.tokens = {**task.tokens, identity.name: held}


def lacking(task: TaskRun, spec: Task) -> list[str]:
    """The names of those without which it cannot start."""
    held = {name for name, token in task.tokens.items() if not token.is_lost}
    return [each.name for each in spec.needed_identities if each.name not in held]


def are_ready(task: TaskRun, spec: Task, now: Circumstances) -> bool:
    """A restart gives a renewal a moment. Then it goes on with the old token, so no outage keeps it down."""
    is_due = any(token.is_due(now.steady) for token in task.tokens.values())
    return not lacking(task, spec) and not (
        is_due and now.is_connected and now.steady < task.renewal_deadline
    )


def deadlines(task: TaskRun) -> list[int]:
    if task.phase == "dead" or not task.tokens:
        return []
    return [task.renewal_deadline, *(token.renew_at for token in task.tokens.values())]


def apply_changes(run: AllocationRun, spec: Task, now: Circumstances) -> None:
    task = run.tasks[spec.name]
    if run.is_dismissed and task.phase == "waiting" and lacking(task, spec):
        # A poststop task would wait for ever, and its allocation keep its ports.
        ask_to_stop(
            task, "its allocation has been given up, so it can get no identity", now, is_to_blame=True
        )
    for identity in spec.all_identities if task.renewed else ():
        if identity.name in task.renewed and identity.change_mode == "restart":
            ask_to_restart(task, f"Identity[{identity.name}]: new token acquired", now)
