"""The options that filter a list and split it into pages."""

from typing import Any

from muster.cli.command import COUNT, combined, option
from muster.cli.output import complain
from muster.client.http import Json
from muster.client.nomad import Answer, NomadClient

# Their names are the API's, so a command passes the values on to `read_page` as keyword arguments.
paging_options = combined(
    option("-filter", "EXPRESSION", "Keep only what matches."),
    option("-per-page", "N", "Show at most N results.", type=COUNT),
    option("-page-token", "TOKEN", "Start where an earlier page ended.", "next_token"),
)


def read_page(client: NomadClient, *route: str, **query: Any) -> list[Json]:
    answer = client.request("GET", route, query)
    note_next_page(answer)
    return list(answer.body or ())


def note_next_page(answer: Answer) -> None:
    if answer.next_token:
        from muster.cli.shell_words import shell_word

        complain(
            f"There are more results. For the next page add: -page-token={shell_word(answer.next_token)}"
        )
