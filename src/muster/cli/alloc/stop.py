"""Stop an allocation, so that the scheduler replaces it."""

from muster.cli.api_command import api_command
from muster.cli.command import argument, detach_switch, switch, verbose_switch
from muster.cli.lookup import find_allocation
from muster.cli.monitor import follow_evaluation
from muster.cli.output import say
from muster.client.nomad import NomadClient


@api_command("muster alloc stop 5d3f")
@detach_switch
@switch("-no-shutdown-delay", "Signal the tasks without waiting for traffic to drain.")
@verbose_switch
@argument("prefix", "ALLOCATION")
def command(client: NomadClient, detach: bool, no_shutdown_delay: bool, verbose: bool, prefix: str) -> int:
    client, allocation = find_allocation(client, prefix)
    answer = client.put("allocation", allocation["ID"], "stop", no_shutdown_delay=no_shutdown_delay)
    if detach:
        say(answer["EvalID"])
        return 0
    return follow_evaluation(client, answer["EvalID"], verbose=verbose, rollout=False)
