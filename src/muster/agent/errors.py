"""Why an agent cannot start."""


class StartError(Exception):
    """The message names the cause, and what to do about it."""
