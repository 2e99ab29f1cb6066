"""How much of an answer to a query a reader is shown."""

from muster.acl.permissions import Permissions
from muster.model.query import Answer, Query
from muster.model.secret_query import Withheld


def visible(may: Permissions, query: Query, answer: Answer) -> Answer:
    """The same object if nothing is hidden."""
    return answer if may.is_management else (Withheld("Permission denied"),)


def visible_to_agent(host_name: str, query: Query, answer: Answer) -> Answer:
    """What the agent on this host needs for its own work, and so has without a token."""
    return (Withheld("Permission denied"),)
