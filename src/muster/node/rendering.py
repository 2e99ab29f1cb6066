"""Keeps one template's file in step with the data that it asks for."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

import structlog

from muster.host.runtime import sleep, wait_and_clear
from muster.lifecycle.circumstances import MAX_EVENT_CHARACTERS
from muster.lifecycle.observations import (
    Observation,
    Rendered,
    RenderFailed,
    RenderLost,
    RenderWaits,
    Rewriting,
)
from muster.lifecycle.run import AllocationRun, Render
from muster.lifecycle.variables import exported
from muster.model.job import Group
from muster.model.node_variables import node_variables
from muster.model.query import Answer, Query
from muster.model.secret_query import NO_TASK
from muster.model.task import Task
from muster.node.context import Context
from muster.node.facilities import Facilities
from muster.node.feed import Subscription
from muster.node.template_inputs import digest, digest_of_answers, listing_guards, named, reasons_for
from muster.node.workspace import Workspace
from muster.template.environment_file import parse_environment_file
from muster.template.errors import TemplateError
from muster.template.parser import parse_template
from muster.template.render import Rendering, render
from muster.text.decoding import EncodingError, decode
from muster.text.duration import MINUTE, SECOND

_PATIENCE = 3 * SECOND  # Before a task event says what is missing.
_REMINDER = MINUTE
_RETRY_DELAY = 5 * SECOND  # After a file could not be read or written.

log = structlog.get_logger()


class TemplateKeeper:
    def __init__(
        self,
        task: Task,
        position: int,
        context: Context,
        node: Facilities,
        tell: Callable[[Observation], None],
    ) -> None:
        self._task = task
        self._position = position
        self._template = task.templates[position]
        self._context = context
        self._node = node
        self._tell = tell
        self._missing = ""  # What the last event said is missing.

    async def run(self, last: Render | None, *, is_stale: bool) -> None:
        """Renders only when an answer differs from the last render's, also across a restart of the agent."""
        must_render = is_stale or last is None or self._context.lacks_environment(self._task, self._position)
        seen = last.inputs_digest if last else ""
        complaint = ""
        with self._node.feed.subscription(self._context.assignment.workload(self._task.name)) as subscription:
            subscription.follow(last.queries if last else ())
            while must_render or not self._template.once:
                if not must_render:
                    await self._wait_for_news(subscription, seen)
                try:
                    last = await self._render_and_write(subscription, last, force=must_render)
                except (TemplateError, EncodingError, OSError) as error:
                    if complaint != (complaint := _explain(error)):
                        self._tell(
                            RenderFailed(
                                self._task.name, self._position, self._context.tokens.masked(complaint)
                            )
                        )
                    # The same data would fail in the same way, but a file may be back in a while.
                    must_render, seen = isinstance(error, OSError), digest_of_answers(subscription.answers())
                    if must_render:
                        await sleep(_RETRY_DELAY)
                else:
                    must_render, seen, complaint = False, last.inputs_digest, ""
                    self._tell(Rendered(self._task.name, self._position, last))

    async def _wait_for_news(self, subscription: Subscription, seen: str) -> None:
        while digest_of_answers(await self._complete_answers(subscription)) == seen:
            await wait_and_clear(subscription.changed)
        wait, runtime = self._template.wait, self._node.runtime
        if wait and wait.min:
            latest = runtime.steady() + (wait.max or 4 * wait.min)
            before = None
            while runtime.steady() < latest and before != (before := subscription.answers()):
                subscription.changed.clear()
                await wait_and_clear(subscription.changed, min(wait.min, latest - runtime.steady()))

    async def _complete_answers(
        self, subscription: Subscription, *, complain: bool = False
    ) -> dict[Query, Answer]:
        """Once the server has spoken of each query. One whose answer it withholds is left out."""

        def unanswered() -> str:
            heard = {*subscription.answers(), *subscription.withheld()}
            return named([query for query in subscription.queries if query not in heard], {})

        deadline = self._node.runtime.steady() + _PATIENCE
        await self._wait_while_missing(subscription, unanswered, deadline if complain else None)
        return subscription.answers()

    async def _wait_while_missing(
        self, subscription: Subscription, find_missing: Callable[[], str], complain_at: int | None
    ) -> None:
        rest = None if complain_at is None else _PATIENCE
        while missing := find_missing():
            if complain_at is not None and self._node.runtime.steady() >= complain_at:
                self._complain(missing, subscription.withheld().values())
                complain_at, rest = self._node.runtime.steady() + _REMINDER, _REMINDER
            await wait_and_clear(subscription.changed, rest)

    def _complain(self, missing: str, reasons: Collection[str]) -> None:
        is_reminder, self._missing = self._missing == missing, missing
        missing = self._context.tokens.masked(missing)
        if reasons and not is_reminder:
            log.warning(
                "A template's data is withheld",
                allocation=self._context.assignment.id,
                task=self._task.name,
                missing=missing[:MAX_EVENT_CHARACTERS],
            )
        self._tell(RenderWaits(self._task.name, missing, is_reminder, is_disowned=NO_TASK.reason in reasons))

    async def _render_in_full(
        self, subscription: Subscription, last: Render | None
    ) -> tuple[str, dict[Query, Answer]]:
        """The text, and the answers that it is made of. It waits for as long as one of them is lacking."""
        own = self._context.own_environment(self._task.name)
        environment = node_variables(self._node.profile) | own | exported(own)
        complain_at = self._node.runtime.steady() + _PATIENCE
        while True:  # An answer can lead to further queries.
            answers = await self._complete_answers(subscription, complain=last is None)
            withheld = subscription.withheld()
            rendering = await self._node.runtime.offload(partial(self._render, environment, answers))
            reasons = reasons_for(rendering.queries, withheld)
            if rendering.text is not None and not reasons:
                return rendering.text, {query: answers[query] for query in rendering.queries}
            if rendering.queries <= {*answers, *withheld}:
                subscription.follow({*rendering.queries, *(last.queries if last else ())})
                missing = named({*rendering.awaited, *reasons}, reasons)
                missing += "; the last render stays" if last and reasons else ""
                find_missing = partial(_unless_changed, subscription, answers, withheld, missing)
                await self._wait_while_missing(subscription, find_missing, complain_at)
            else:
                subscription.follow({*subscription.queries, *rendering.queries})

    async def _render_and_write(
        self, subscription: Subscription, last: Render | None, *, force: bool
    ) -> Render:
        await self._context.prepare_folders()
        text, answers = await self._render_in_full(subscription, last)
        subscription.follow({*answers, *listing_guards(answers, self._context.assignment.namespace)})
        self._missing = ""
        inputs_digest = digest_of_answers(
            {each: answers[each] for each in subscription.queries if each in answers}
        )
        if last and not force and last.inputs_digest == inputs_digest:
            # What was lacking is back as it was, so not even a `timestamp` may restart the task.
            return last
        added = parse_environment_file(text) if self._template.envvars else None
        content = text.encode(errors="surrogateescape")
        result = Render(
            queries=subscription.queries, inputs_digest=inputs_digest, output_digest=digest(content)
        )
        if force or last is None or last.output_digest != result.output_digest:
            if last is not None:
                # Or a crash could leave a file that the record knows nothing of. See `unrecorded_renders`.
                self._tell(Rewriting(self._task.name, self._position, result))
                await self._node.journal.written()
            await self._node.runtime.offload(partial(self._write, content))
        if added is not None:
            self._context.note_rendered_environment(self._task.name, self._position, added)
        return result

    def _render(self, environment: dict[str, str], answers: dict[Query, Answer]) -> Rendering:
        template = self._template
        path = template.source_path
        source = decode(self._read(path), path) if path else template.embedded_tmpl
        return render(
            parse_template(source, template.left_delim, template.right_delim),
            environment=environment,
            answers=answers,
            now_ns=self._node.runtime.wall(),
            read_file=lambda path: self._read(path).decode(errors="surrogateescape"),
            read_interfaces=self._node.read_interfaces,
            error_on_missing_key=template.err_missing_key,
            namespace=self._context.assignment.namespace,
        )

    def _read(self, path: str) -> bytes:
        full_path = self._context.task_path(self._task.name, path)
        return self._node.workspace.read(self._context.assignment.id, full_path)

    def _write(self, content: bytes) -> None:
        template = self._template
        path = self._context.task_path(self._task.name, template.dest_path)
        owner = (-1 if template.uid is None else template.uid, -1 if template.gid is None else template.gid)
        self._node.workspace.write(self._context.assignment.id, path, content, int(template.perms, 8), owner)


def unrecorded_renders(
    run: AllocationRun, group: Group, context: Context, workspace: Workspace
) -> list[Rendered]:
    """Those whose file the last agent wrote just before it died. Blocks."""
    return [
        Rendered(task.name, position, rewrite)
        for task in group.tasks
        for position, rewrite in run.tasks[task.name].rewrites.items()
        if _digest_on_disk(task, position, context, workspace) == rewrite.output_digest
    ]


def lost_renders(
    run: AllocationRun, group: Group, context: Context, workspace: Workspace
) -> list[RenderLost]:
    """Those whose file is missing or different. Blocks."""
    return [
        RenderLost(task.name, position)
        for task in group.tasks
        for position, last in run.tasks[task.name].renders.items()
        if _digest_on_disk(task, position, context, workspace) != last.output_digest
    ]


def _digest_on_disk(task: Task, position: int, context: Context, workspace: Workspace) -> str:
    path = context.task_path(task.name, task.templates[position].dest_path)
    with suppress(OSError):
        return digest(workspace.read(context.assignment.id, path))
    return ""


def _unless_changed(
    subscription: Subscription, answers: dict[Query, Answer], withheld: dict[Query, str], missing: str
) -> str:
    """After any change, the template may no longer ask for what is missing."""
    is_same = subscription.answers().items() <= answers.items()
    return missing if is_same and subscription.withheld().items() <= withheld.items() else ""


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
