"""Why a decision changes nothing. The messages are for the user."""


class RefusedError(Exception):
    """The request cannot be granted as it stands."""


class NotFoundError(RefusedError):
    """What the request names does not exist."""


class ConflictError(RefusedError):
    """The request was made for a state that has since changed."""
