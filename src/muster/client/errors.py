"""What can go wrong with a request. The text of each error is a whole message for the user."""

import re


class ClientError(Exception):
    is_lasting = False  # Asking again cannot cure it.


class UnreachableError(ClientError):
    """No connection was made, so nothing was sent."""


class RefusedError(ClientError):
    """The agent answered with a status other than success."""

    def __init__(self, status: int, message: str, retry_after: str = "", content: bytes = b"") -> None:
        super().__init__(message)
        self.status = status
        self.is_lasting = status < 500 and status != 429
        self.retry_after = retry_after  # The header, as it came.
        self.content = content  # The body, of which the message may hold only the start.


class DeniedError(RefusedError):
    """The token is missing, unknown, expired or too weak."""


def refusal(status: int, message: str, retry_after: str = "", content: bytes = b"") -> RefusedError:
    """A 403 also guards secret files and a node's own settings, and there no other token would help."""
    is_about_token = re.search("Permission denied(?!: this node)|ACL|Unauthorized", message)
    kind = DeniedError if status in (401, 403) and is_about_token else RefusedError
    return kind(status, message, retry_after, content)
