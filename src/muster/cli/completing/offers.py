"""Works out which command a line has reached, and offers its words."""

from muster.cli.completing import Candidate, Offer
from muster.cli.main import GROUPS, SETUP_FLAGS, SHORT_FORMS, load, summary


def offer_for(words: list[str]) -> Offer:
    """`words` follow the program's name. The last is the one that is being typed."""
    *before, typed = words or [""]
    wants_topic = before[:1] == ["help"]
    before = before[wants_topic:]
    if before and before[0] in SHORT_FORMS:
        before[:1] = SHORT_FORMS[before[0]].split()
    name = ""
    while name in GROUPS and before:
        if before[0] not in GROUPS[name]:
            return Offer()
        name = f"{name} {before.pop(0)}".strip()
    if name in GROUPS:
        return _commands(name, typed)
    if wants_topic:
        return Offer()
    from muster.cli.completing.parameters import offer_within  # Only now is click worth its import.

    return offer_within(load(name).command, before, typed)


def _commands(group: str, typed: str) -> Offer:
    if typed.startswith("-"):
        flags = ("-help", *(() if group else ("-version", *SETUP_FLAGS)))
        return Offer(tuple(Candidate(flag) for flag in flags if flag.startswith(typed)))
    names = {word: f"{group} {word}" for word in GROUPS[group]} | ({} if group else SHORT_FORMS)
    return Offer(
        tuple(Candidate(word, summary(name)) for word, name in names.items() if word.startswith(typed))
    )
