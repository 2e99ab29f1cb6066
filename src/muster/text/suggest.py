"""Finds the name that someone probably meant."""

from collections.abc import Iterable


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, starting with a space, or "" when nothing is close."""
    import difflib  # Only errors need it, and every CLI command pays for an import.

    by_lowercase = {candidate.lower(): candidate for candidate in known}
    matches = difflib.get_close_matches(name[:200].lower(), by_lowercase, n=1, cutoff=0.7)
    return f' Did you mean "{by_lowercase[matches[0]]}"?' if matches else ""
