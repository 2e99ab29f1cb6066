"""What can go wrong with a request. The text of each error is a whole message for the user."""


class ClientError(Exception):
    pass


class UnreachableError(ClientError):
    """No connection was made, so nothing was sent."""


class RefusedError(ClientError):
    """The agent answered with a status other than success."""

    def __init__(self, status: int, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after  # The header, as it came.
