"""The rules of constraints, affinities and spreads."""

from muster.jobspec.errors import Place
from muster.model.job import Job


def validate_placement(job: Job, place: Place) -> None:
    pass
