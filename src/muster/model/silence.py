"""What the server found out by itself about a node that it does not hear."""

from typing import Literal

from msgspec import Struct

Miss = Literal["refused", "timed out"]

Outcome = Miss | Literal["answered", "unknown"]
"""Of one attempt to connect. It is unknown when the server could not even try."""


class Silence(Struct, frozen=True, kw_only=True):
    """Exists while a node that is not down goes unheard, so that what it last reported is in doubt."""

    node_id: str
    unanswered: dict[str, Miss] = {}  # By "address:port". Each answered while the node was in touch.

    @property
    def key(self) -> str:
        return self.node_id
