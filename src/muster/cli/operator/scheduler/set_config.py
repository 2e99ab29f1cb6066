"""Change the scheduler's settings."""

import click

from muster.cli.api_command import api_command
from muster.cli.command import COUNT, combined, option, switch
from muster.cli.errors import CommandError
from muster.cli.output import say
from muster.client.nomad import NomadClient

_ROUTE = ("operator", "scheduler", "configuration")
_PREEMPTING = ("Batch", "Service", "SysBatch", "System")


@api_command("muster operator scheduler set-config -pause-eval-broker=true")
@option("-check-index", "N", "Only if the settings' modify index is N.", type=COUNT)
@option("-scheduler-algorithm", "NAME", "binpack or spread.", type=click.Choice(["binpack", "spread"]))
@switch("-memory-oversubscription", "Let tasks use memory up to memory_max.", default=None)
@switch("-reject-job-registration", "Refuse new and changed jobs.", default=None)
@switch("-pause-eval-broker", "Hold evaluations instead of scheduling them.", default=None)
@combined(
    *(
        switch(f"-preempt-{kind}-scheduler", f"Let {kind} jobs preempt others.", kind, default=None)
        for kind in map(str.lower, _PREEMPTING)
    )
)
def command(
    client: NomadClient,
    check_index: int | None,
    scheduler_algorithm: str | None,
    memory_oversubscription: bool | None,
    reject_job_registration: bool | None,
    pause_eval_broker: bool | None,
    **preempting: bool | None,
) -> None:
    """What is not named stays as it is. Write =false after a switch to turn it off."""
    config = client.get(*_ROUTE)["SchedulerConfig"]
    config |= _given(
        SchedulerAlgorithm=scheduler_algorithm,
        MemoryOversubscriptionEnabled=memory_oversubscription,
        RejectJobRegistration=reject_job_registration,
        PauseEvalBroker=pause_eval_broker,
    )
    preemption = _given(**{f"{kind}SchedulerEnabled": preempting[kind.lower()] for kind in _PREEMPTING})
    config["PreemptionConfig"] = (config.get("PreemptionConfig") or {}) | preemption
    # The write holds every setting, so without the index it could undo a change made since the read.
    index = config["ModifyIndex"] if check_index is None else check_index
    if not client.put(*_ROUTE, body=config, cas=index)["Updated"]:
        raise CommandError(f"the settings' modify index is not {index}, so nothing was changed")
    say("Scheduler configuration updated!")


def _given(**settings: object) -> dict[str, object]:
    return {name: value for name, value in settings.items() if value is not None}
