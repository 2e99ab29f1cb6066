"""The rules for volumes, their mounts, and the ephemeral disk."""

from muster.jobspec.errors import Place
from muster.model.job import Group, Job


def validate_volumes(job: Job, group: Group, place: Place) -> None:
    """`place` is the group's."""
