"""Show the scheduler's settings."""

from muster.cli.api_command import api_command
from muster.cli.command import json_switch
from muster.cli.output import fields, say, say_json
from muster.client.nomad import NomadClient


@api_command("muster operator scheduler get-config")
@json_switch
def command(client: NomadClient, as_json: bool) -> None:
    answer = client.get("operator", "scheduler", "configuration")
    if as_json:
        say_json(answer)
        return
    config = answer["SchedulerConfig"]
    preemption = config.get("PreemptionConfig") or {}
    described = {
        "Scheduler Algorithm": config["SchedulerAlgorithm"],
        "Memory Oversubscription": bool(config.get("MemoryOversubscriptionEnabled")),
        "Reject Job Registration": bool(config.get("RejectJobRegistration")),
        "Pause Eval Broker": bool(config.get("PauseEvalBroker")),
        **{
            f"Preemption {kind} Scheduler": bool(preemption.get(f"{kind}SchedulerEnabled"))
            for kind in ("System", "Service", "Batch", "SysBatch")
        },
        "Modify Index": config["ModifyIndex"],
    }
    say(fields(described))
