"""The rules of periodic and parameterized jobs."""

from muster.jobspec.errors import Place
from muster.model.job import Job


def validate_launch(job: Job, place: Place) -> None:
    pass
