"""What is said about a key."""

from dataclasses import dataclass
from typing import Literal

from muster.agent.translate.keys import Key

Verdict = Literal["kept", "changed", "added", "replaced", "ignored", "refused", "note"]


@dataclass
class Finding:
    key: Key | None  # None if it is about the whole config.
    verdict: Verdict
    reason: str = ""
    becomes: str = ""  # Muster's key.
    is_warning: bool = False  # It stops nothing, but an operator has to know.

    def overrule(self, verdict: Verdict, reason: str, *, is_warning: bool = False) -> None:
        self.verdict, self.reason, self.becomes, self.is_warning = verdict, reason, "", is_warning

    def warn(self, reason: str) -> None:
        self.reason, self.is_warning = "; ".join(filter(None, (self.reason, reason))), True


def place_of(key: Key) -> str:
    if key.source is None:
        return "the command line"
    return f"{key.source.filename}:{key.source.line_and_column(key.offset)[0]}"
