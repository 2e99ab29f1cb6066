"""A node's series about each task, under Nomad's names."""

import re
from collections.abc import Iterator, Mapping, Sequence

from muster.metrics.series import Labels, Metric, Row, job_labels
from muster.model.task import Task
from muster.model.usage import TaskUsage
from muster.node.runner import Runner

_RESTARTS = Metric("nomad.client.allocs.restart", "How often a task was restarted.", "counter")
_CPU_ALLOCATED = Metric("nomad.client.allocs.cpu.allocated", "The MHz that a task holds.")
_BUSY = Metric("nomad.client.allocs.cpu.total_percent", "Percent of one core that a task used.")
_TICKS = Metric("nomad.client.allocs.cpu.total_ticks", "The MHz that a task used.")
_USER = Metric("nomad.client.allocs.cpu.user", "Percent of one core that a task used in user space.")
_SYSTEM = Metric("nomad.client.allocs.cpu.system", "Percent of one core that a task used in the kernel.")
_MEMORY_ALLOCATED = Metric("nomad.client.allocs.memory.allocated", "The bytes of memory that a task holds.")
_RESIDENT = Metric("nomad.client.allocs.memory.rss", "A task's resident bytes.")
_SWAPPED = Metric("nomad.client.allocs.memory.swap", "A task's bytes in swap.")


def task_rows(
    runners: Sequence[Runner], usages: Mapping[str, TaskUsage], core_mhz: float, meta_keys: Sequence[str]
) -> Iterator[Row]:
    """`usages` goes by process id, and has the tasks that were measured."""
    for runner in runners:
        for task in () if runner.run.is_finished else runner.group.tasks:
            values: list[tuple[Metric, float]] = [(_RESTARTS, runner.run.tasks[task.name].attempt)]
            if usage := usages.get(runner.process_id(task.name)):
                busy, asked = usage.cpu.user + usage.cpu.system, task.resources
                values += [
                    (_CPU_ALLOCATED, int(asked.cores * core_mhz) or asked.cpu),
                    (_BUSY, busy),
                    (_TICKS, busy / 100 * core_mhz),
                    (_USER, usage.cpu.user),
                    (_SYSTEM, usage.cpu.system),
                    (_MEMORY_ALLOCATED, asked.memory_mb << 20),
                    (_RESIDENT, usage.resident),
                    (_SWAPPED, usage.swapped),
                ]
            yield Row(_labels(runner, task, meta_keys), values, runner.run.assignment.namespace)
            if runner.run.is_finished:
                break  # Meanwhile, and its job may have gone with it.


def _labels(runner: Runner, task: Task, meta_keys: Sequence[str]) -> Labels:
    job, group = runner.job, runner.group
    meta = job.meta | group.meta | task.meta if meta_keys else {}
    chosen = {re.sub(r"\W", "_", key, flags=re.ASCII): meta[key] for key in meta_keys if key in meta}
    return chosen | job_labels(job, group.name) | {"alloc_id": runner.run.assignment.id, "task": task.name}
