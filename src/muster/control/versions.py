"""Going back to an earlier version of a job, and marking one as stable."""

from msgspec.structs import replace

from muster.control.jobs import next_version, require_job, require_registration_allowed
from muster.control.refusal import ConflictError, NotFoundError, RefusedError
from muster.model.evaluation import new_evaluation
from muster.model.job import Job, JobKey
from muster.model.moment import Moment
from muster.state.changes import Changes, Record
from muster.state.state import State


def revert_job(
    state: State,
    moment: Moment,
    key: JobKey,
    version: int,
    *,
    expected_version: int | None = None,
    is_privileged: bool = False,
) -> Changes:
    require_registration_allowed(state, is_privileged=is_privileged)
    current = require_job(state, key)
    if expected_version not in (None, current.version):
        raise ConflictError(
            f"Current job has version {current.version}; enforcing version {expected_version}"
        )
    if version == current.version:
        raise RefusedError("can't revert to current version")
    job, records = restore_version(state, moment, _require_version(state, key, version))
    return Changes(records if job.is_parent else [*records, new_evaluation(job, "job-register", moment)])


def restore_version(state: State, moment: Moment, earlier: Job) -> tuple[Job, list[Record]]:
    """The job as it then stands, and what to write: nothing, if the two versions say the same."""
    entry, job = next_version(state, moment, earlier)
    if job is state.job(job.key):
        return job, []
    source = state.submissions.get(earlier.version_key)
    return job, [entry, job, *([replace(source, version_key=job.version_key)] if source else [])]


def mark_stable(state: State, moment: Moment, key: JobKey, version: int, *, is_stable: bool) -> Changes:
    index = _require_version(state, key, version).job_modify_index
    entry = state.jobs[key]
    others = tuple(each for each in entry.stable if each != index)
    stable = (index, *others) if is_stable else others
    return Changes([replace(entry, stable=stable, modify_index=moment.index)])


def _require_version(state: State, key: JobKey, version: int) -> Job:
    require_job(state, key)
    history = state.job_history(key)
    for job in history:
        if job.version == version:
            return job
    kept = ", ".join(str(job.version) for job in history)
    raise NotFoundError(f'job "{key[1]}" has no version {version}; these are kept: {kept}')
