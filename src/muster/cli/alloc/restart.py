"""Restart an allocation's tasks in place."""

from muster.cli.alloc.tasks import named_task
from muster.cli.api_command import api_command
from muster.cli.command import argument, option, switch, verbose_switch
from muster.cli.errors import CommandError
from muster.cli.lookup import find_allocation
from muster.cli.output import say
from muster.client.nomad import NomadClient


@api_command("muster alloc restart 5d3f\nmuster alloc restart 5d3f server")
@switch("-all-tasks", "Also run the tasks that have finished, in their lifecycle's order.")
@option("-task", "NAME", "The task, instead of TASK.", "task_flag")
@verbose_switch
@argument("prefix", "ALLOCATION")
@argument("task_name", "[TASK]")
def command(
    client: NomadClient,
    all_tasks: bool,
    task_flag: str | None,
    verbose: bool,
    prefix: str,
    task_name: str | None,
) -> None:
    """Without TASK, every running task is restarted."""
    if all_tasks and (task_flag or task_name):
        raise CommandError("-all-tasks cannot be used with a task's name")
    client, allocation = find_allocation(client, prefix)
    request = {"TaskName": named_task(allocation, task_flag, task_name), "AllTasks": all_tasks}
    client.put("client", "allocation", allocation["ID"], "restart", body=request)
    if verbose:
        say(f'Restarted allocation "{allocation["ID"]}"')
