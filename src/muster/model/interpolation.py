"""Runtime variables: the ${...} that a job file leaves for the node."""

import re
from collections.abc import Mapping
from typing import Any

# A short text can name a long value many times, and that value may have been made in the same way.
MAX_ADDED_CHARACTERS = 1024 * 1024

_REFERENCE = re.compile(r"\$\{([\w.\-]+)\}")
_REFERENCE_OR_ESCAPE = re.compile(rf"\$(\$\{{)|{_REFERENCE.pattern}")


def interpolate(text: str, variables: Mapping[str, str]) -> str:
    """An unknown variable stays as it is written, since it may be meant for a shell.

    So does all of a text that would grow by more than MAX_ADDED_CHARACTERS.
    """
    if "${" not in text or added_by(text, variables) > MAX_ADDED_CHARACTERS:
        return text
    return _REFERENCE.sub(lambda match: variables.get(match[1], match[0]), text)


def interpolate_config(value: Any, variables: Mapping[str, str]) -> Any:
    """Interpolate every string of a driver's config. There, as in Nomad, "$${" stands for "${"."""
    if isinstance(value, str):
        return _REFERENCE_OR_ESCAPE.sub(lambda match: match[1] or variables.get(match[2], match[0]), value)
    if isinstance(value, dict):
        return {key: interpolate_config(inner, variables) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [interpolate_config(inner, variables) for inner in value]
    return value


def added_by(value: Any, variables: Mapping[str, str]) -> int:
    """How many characters the variables put into a text, or into all texts of lists and maps."""
    if isinstance(value, str):
        return sum(len(variables.get(name, "")) for name in _REFERENCE.findall(value))
    if isinstance(value, dict):
        return added_by(list(value.values()), variables)
    return sum(added_by(inner, variables) for inner in value) if isinstance(value, list | tuple) else 0


def references(text: str) -> list[str]:
    return _REFERENCE.findall(text)
