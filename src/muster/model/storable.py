"""Whether a job that came in a message can be stored."""

import msgspec

from muster.model.job import Job


def is_storable(job: Job) -> bool:
    """A driver's config has no type, and a message can hold more than JSON can."""
    try:
        return msgspec.json.decode(msgspec.json.encode(job), type=Job) == job
    except (msgspec.MsgspecError, TypeError, RecursionError):
        return False
