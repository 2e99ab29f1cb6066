"""Why a question gets SERVFAIL."""

from muster.wire.dns.codes import OTHER_ERROR
from muster.wire.dns.reply import extended_error


class NoAnswerError(Exception):
    def __init__(self, cause: str, code: int = OTHER_ERROR) -> None:
        """The cause is short and fixed, since it must fit into the smallest reply."""
        super().__init__(cause)
        self.note = extended_error(code, cause)
