"""Runtime variables: the ${...} that a job file leaves for the node."""

import re
from collections.abc import Mapping
from typing import Any

_REFERENCE = re.compile(r"\$\{([\w.\-]+)\}")
_REFERENCE_OR_ESCAPE = re.compile(rf"\$(\$\{{)|{_REFERENCE.pattern}")


def interpolate(text: str, variables: Mapping[str, str]) -> str:
    """An unknown variable stays as it is written, since it may be meant for a shell."""
    if "${" not in text:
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


def references(text: str) -> list[str]:
    return _REFERENCE.findall(text)
