"""A task's config, once the node has filled in its variables."""

from contextlib import suppress
from typing import Any

from muster.drivers.driver import DriverError
from muster.jobspec.docker_config import read_docker_config
from muster.jobspec.docker_shapes import FinalPlace
from muster.jobspec.errors import JobError
from muster.model.process import Launch

Config = dict[str, Any]
"""As jobspec/docker_config.py gives it."""


def config_of(launch: Launch) -> Config:
    place, config = FinalPlace(path="config"), {}
    with suppress(JobError):
        config = read_docker_config(launch.config, place)
    if place.problems:
        raise DriverError(f"the docker config is not valid: {place.problems[0][0]}")
    return config
