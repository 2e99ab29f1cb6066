"""The failures that a command reports. The text of each is the whole message."""


class CommandError(Exception):
    exit_code = 1


class NotFoundError(CommandError):
    pass
