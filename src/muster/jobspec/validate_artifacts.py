"""The rules for artifact blocks."""

from muster.jobspec.errors import Place
from muster.model.job import Group, Job


def validate_artifacts(job: Job, group: Group, place: Place) -> None:
    """`place` is the group's."""
