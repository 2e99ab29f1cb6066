"""The limit of open files, which an agent raises for itself and not for its tasks."""

import resource
from contextlib import suppress

INHERITED_FILE_LIMIT, _ = resource.getrlimit(resource.RLIMIT_NOFILE)


def raise_file_limit() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
