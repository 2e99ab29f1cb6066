"""An operator's orders to an allocation's tasks."""

from muster.drivers.driver import DriverError
from muster.lifecycle.observations import RestartRequested, Signalled
from muster.node.facilities import Facilities
from muster.node.recovery import Recovery
from muster.node.runner import Runner
from muster.rpc.calls import CallError
from muster.rpc.requests import RestartTasks, SignalTasks
from muster.text.suggest import did_you_mean


async def restart_tasks(runner: Runner, request: RestartTasks, node: Facilities) -> None:
    """Returns when the restart is over. It goes on if the caller leaves."""
    if runner.run.ending:
        raise CallError(400, f"the allocation has ended or is being stopped: {runner.run.ending}")
    tasks_that_are_up(runner, request.task)
    recovery = Recovery(runner)
    runner.tell(RestartRequested(request.task, request.all_tasks))
    recovery.note_order()
    await node.journal.tried()
    await recovery.wait(node.runtime, node.outbox)


async def signal_tasks(runner: Runner, request: SignalTasks) -> None:
    for name in tasks_that_are_up(runner, request.task):
        try:
            await runner.driver(name).signal(runner.process_id(name), request.signal)
        except DriverError as error:
            raise CallError(400, f'Failed to signal task "{name}": {error}') from None
        runner.tell(Signalled(name, request.signal.upper()))


def tasks_that_are_up(runner: Runner, wanted: str) -> list[str]:
    tasks = runner.run.tasks
    if wanted and wanted not in tasks:
        raise CallError(400, f'Could not find task "{wanted[:200]}".{did_you_mean(wanted, tasks)}')
    names = [name for name, task in tasks.items() if wanted in ("", name) and task.is_up]
    if not names:
        raise CallError(400, "Task not running")
    return names
