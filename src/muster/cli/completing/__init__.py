"""What a shell offers when Tab is pressed. `muster completion` prints the scripts that ask."""

from typing import NamedTuple

SHELLS = ("bash", "zsh", "fish")


class Candidate(NamedTuple):
    text: str
    description: str = ""
    is_partial: bool = False  # A folder, after which no space is put.


class Offer(NamedTuple):
    candidates: tuple[Candidate, ...] = ()
    lead: str = ""  # The start of the word, such as "-job=", which comes before each candidate.
    local: str = ""  # "files" or "folders", which each shell completes best by itself.
