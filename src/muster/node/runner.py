"""Drives one allocation: feeds `step`, stores and reports the result, and keeps its actions going."""

import asyncio
from collections.abc import Callable
from functools import partial

import structlog
from msgspec.structs import replace

from muster.drivers.driver import Driver, DriverError
from muster.host.runtime import sleep
from muster.lifecycle.actions import (
    Action,
    FetchToken,
    KeepRendered,
    NotifyTask,
    Prepare,
    RunCheck,
    ServeApi,
    SignalRenewal,
    StartTask,
    StopTask,
    TryPorts,
    WatchKey,
    wanted_actions,
)
from muster.lifecycle.checks import live_checks, next_probe_delay
from muster.lifecycle.circumstances import Circumstances
from muster.lifecycle.observations import (
    Assigned,
    Exited,
    Notified,
    Observation,
    PortsTried,
    RenewalSignalled,
    Restored,
    Started,
    StartFailed,
    Troubled,
)
from muster.lifecycle.report import describe
from muster.lifecycle.run import AllocationRun, process_id
from muster.lifecycle.step import next_deadline, step
from muster.lifecycle.variables import variables_at_start
from muster.model.interpolation import interpolate
from muster.model.job import Group, Job, VersionKey
from muster.model.process import Launch
from muster.model.report import Report
from muster.model.task import API_SOCKET, Task, Template
from muster.node.checking import probe_once
from muster.node.context import Context
from muster.node.facilities import Facilities
from muster.node.launching import mappings_of
from muster.node.preparing import Preparer
from muster.node.rendering import TemplateKeeper, lost_renders, unrecorded_renders
from muster.text.duration import MILLISECOND, SECOND

log = structlog.get_logger()


class Runner:
    def __init__(
        self,
        run: AllocationRun,
        jobs: dict[VersionKey, Job],
        node: Facilities,
        obstacle: Callable[[AllocationRun], str],
        on_change: Callable[[AllocationRun], None],
    ) -> None:
        self.run = run
        self.report: Report | None = None
        self.acknowledged: Report | None = None
        self.held_by = ""  # The obstacle that its report names.
        self._jobs = jobs
        self._node = node
        self._obstacle = obstacle
        self._on_change = on_change
        self._actions: dict[Action, asyncio.Task[None]] = {}
        self._sockets: dict[str, asyncio.Event] = {}  # By task. Set once its socket is made, or cannot be.
        self._is_halted = False
        self._timer: asyncio.TimerHandle | None = None
        self.context = Context(run.assignment, self._job(run.job_index), self.group, node)
        self.context.sandbox = run.sandbox
        self._inheriting = asyncio.Lock()

    @property
    def job(self) -> Job:
        return self._job(self.run.job_index)

    @property
    def group(self) -> Group:
        return self._group(self.run.job_index)

    def tell(self, *observed: Observation) -> None:
        """With no observation, it looks at the time and the circumstances again."""
        if self._is_halted:
            return
        before, now = self.run, self._circumstances(*observed)
        self.run = run = step(before, list(observed), now)
        self.context.sandbox = run.sandbox
        if run != before:
            self._node.journal.put_run(run.assignment.id, run)
            self._on_change(run)
        self.held_by = now.obstacle
        # A report need not wait for the disk: after a crash the next incarnation's reports replace it.
        report = describe(run, self.group, now.obstacle)
        report = replace(report, variables=self.context.service_variables(self.group, run.tasks))
        if report != self.report:
            self.report = report
            self._node.outbox.put(report)
        self._keep_going(dict.fromkeys(wanted_actions(run, now)), next_deadline(run, now))

    def reread_files(self, *, rebooted: bool) -> list[Observation]:
        """After a restart of the agent. Blocks."""
        self.context.reread_rendered_environment()
        lost = self.context.tokens.reread(self.run, self.group)
        files = (self.run, self.group, self.context, self._node.workspace)
        return [*lost, *(lost_renders(*files) if rebooted else ()), *unrecorded_renders(*files)]

    def halt(self) -> None:
        """Stop acting. The tasks' processes are left as they are."""
        self._is_halted = True
        self._keep_going({}, None)

    def _circumstances(self, *observed: Observation) -> Circumstances:
        node, run = self._node, self.run
        versions = {run.job_index, run.assignment.job_index}
        versions.update(each.assignment.job_index for each in observed if isinstance(each, Assigned))
        is_admitted = run.is_admitted and Restored(rebooted=True) not in observed
        return Circumstances(
            wall=node.runtime.wall(),
            steady=node.runtime.steady(),
            random=node.runtime.random,
            groups={index: self._group(index) for index in versions},
            is_batch=self._job(run.job_index).is_batch,
            drain_delay=node.settings.drain_delay,
            max_kill_timeout=node.settings.max_kill_timeout,
            is_connected=node.outbox.link is not None,
            cut_off_since=node.outbox.cut_off_since,
            acknowledged=self.acknowledged,
            obstacle="" if is_admitted else self._obstacle(run),
        )

    def _keep_going(self, wanted: dict[Action, None], deadline: int | None) -> None:
        for action in [action for action in self._actions if action not in wanted]:
            self._actions.pop(action).cancel()
        for action in wanted:
            if action not in self._actions:
                self._actions[action] = self._node.tasks.create_task(self._persevere(action))
        if self._timer:
            self._timer.cancel()
        if deadline is not None:
            delay = deadline - self._node.runtime.steady() + MILLISECOND  # Timers are rounded to these.
            self._timer = asyncio.get_running_loop().call_later(delay / SECOND, self.tell)

    async def _persevere(self, action: Action) -> None:
        """A fault in one allocation's work must neither end the agent nor leave that work undone."""
        while True:
            try:
                return await self._perform(action)
            except Exception:
                log.exception(
                    "An action failed, and is tried again", allocation=self.run.assignment.id, action=action
                )
                await sleep(SECOND)

    async def _perform(self, action: Action) -> None:
        match action:
            case TryPorts():
                ports = mappings_of(self.run.assignment, self._node.profile, None)
                self.tell(PortsTried(await self._node.runtime.offload(partial(self._node.try_ports, ports))))
            case Prepare():
                await self._node.journal.written()  # Or a crash could leave what no record knows.
                # Not kept: that would be a cycle, which holds a finished allocation's memory for minutes.
                preparer = Preparer(self.context, self._node, lambda: self.run, self.tell, self._inheriting)
                await preparer.prepare(action, self.group, self._task(action.task))
            case StartTask():
                await self._start(action)
            case StopTask():
                await self._node.journal.tried()
                await self.driver(action.task).stop(
                    self.process_id(action.task), action.signal, action.timeout
                )
            case KeepRendered(task=name, position=position):
                keeper = TemplateKeeper(self._task(name), position, self.context, self._node, self.tell)
                task = self.run.tasks[name]
                await keeper.run(task.renders.get(position), is_stale=position in task.stale_templates)
            case NotifyTask():
                await self._notify(action)
            case FetchToken(task=name, identity=identity):
                context = self.context
                await context.tokens.fetch(self._task(name), identity, context.prepare_folders, self.tell)
            case WatchKey():
                await self.context.tokens.watch_key(action.task, action.name, action.key_id, self.tell)
            case SignalRenewal():
                await self._signal_renewal(action)
            case ServeApi():
                await self._serve_api(action.task)
            case RunCheck():
                await self._keep_checking(action.check_id)

    async def _start(self, action: StartTask) -> None:
        try:
            await self.context.prepare_folders()
            if action.attempt:
                await self.context.tokens.replace_deleted_files(self._task(action.task))
            await self._sockets[action.task].wait()  # Its ServeApi is begun before this action.
            await self._node.journal.written()  # Or a crash could leave a process that no record knows.
            variables = self.context.service_variables(self.group, {}).get(action.task, {})
            process = await self.driver(action.task).start(
                self.context.launch(self._task(action.task), action.attempt)
            )
        except DriverError as error:
            cause = self.context.tokens.masked(str(error))
            self.tell(StartFailed(action.task, action.attempt, cause, error.is_recoverable))
        except OSError as error:
            self.tell(StartFailed(action.task, action.attempt, f"cannot make the task's folders: {error}"))
        else:
            ended = [Exited(action.task, action.attempt, process.exit)] if process.exit else []
            self.tell(Started(action.task, action.attempt, variables, process.network), *ended)

    async def _serve_api(self, task_name: str) -> None:
        """As in Nomad, a task runs without its socket if that cannot be made."""
        settled = self._sockets[task_name] = asyncio.Event()
        try:
            if sockets := self._node.task_sockets:
                if self.run.tasks[task_name].phase == "starting":
                    await self.context.prepare_folders()
                await sockets.keep(self.context.folder, task_name, settled.set)
        except OSError as error:
            self.tell(Troubled(task_name, "Task API", f"Cannot make {API_SOCKET}: {error.strerror}"))
        finally:
            settled.set()

    async def _signal_renewal(self, action: SignalRenewal) -> None:
        problem = ""
        try:
            await self.driver(action.task).signal(self.process_id(action.task), action.identity.change_signal)
        except DriverError as error:
            problem = str(error)
        self.tell(RenewalSignalled(action.task, action.identity.name, problem))

    async def _notify(self, action: NotifyTask) -> None:
        task = self._task(action.task)
        # Two templates that ask for the same signal send it once.
        templates = [task.templates[position] for position in action.positions]
        distinct = {(each.change_mode, each.change_signal, each.change_script): each for each in templates}
        failures = [failure for each in distinct.values() if (failure := await self._deliver(task, each))]
        self.tell(max(failures, key=lambda failure: failure.is_fatal, default=Notified(task.name)))

    async def _deliver(self, task: Task, template: Template) -> Notified | None:
        driver, script = self.driver(task.name), template.change_script
        try:
            if template.change_mode == "signal" or script is None:
                await driver.signal(self.process_id(task.name), template.change_signal)
                return None
            variables = self.context.variables(task.name)
            command = [interpolate(word, variables) for word in (script.command, *script.args)]
            result = await driver.execute(self.context.launch(task, 0), command, script.timeout)
            if result.code == 0:
                return None
            cause = "it timed out" if result.code is None else f"exit code {result.code}: {result.output}"
        except DriverError as error:
            cause = str(error)
        what = f"run script {script.command}" if script else f"send {template.change_signal}"
        problem = self.context.tokens.masked(f"Template failed to {what}: {cause}")
        return Notified(task.name, problem, bool(script and script.fail_on_error))

    async def _keep_checking(self, check_id: str) -> None:
        while True:
            groups = (self.group, self._group(self.run.assignment.job_index))
            declared, check = live_checks(self.run, *groups)[check_id]
            at_start = variables_at_start(self.run.tasks, declared.owner)
            network = self.run.tasks[declared.owner].network if declared.owner else None
            probed = await probe_once(
                check_id, declared, check, self.group, at_start, self.context, self._node, network
            )
            self.tell(replace(probed, output=self.context.tokens.masked(probed.output)))
            if check_id not in self.run.checks:
                return
            await sleep(next_probe_delay(check, self.run.checks[check_id], self._node.runtime.steady()))

    def driver(self, task_name: str) -> Driver:
        return self._node.drivers[self._task(task_name).driver]

    def process_id(self, task_name: str) -> str:
        return process_id(self.run.assignment.id, task_name, self.run.tasks[task_name].attempt)

    def launch(self, task_name: str) -> Launch:
        """Of the task's present attempt, with the environment as it is now."""
        return self.context.launch(self._task(task_name), self.run.tasks[task_name].attempt)

    def _task(self, name: str) -> Task:
        return next(task for task in self.group.tasks if task.name == name)

    def _job(self, index: int) -> Job:
        return self._jobs[(*self.run.assignment.job_key, index)]

    def _group(self, index: int) -> Group:
        return next(
            group for group in self._job(index).task_groups if group.name == self.run.assignment.group
        )
