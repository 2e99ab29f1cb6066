"""Sifts JSON by a shape that lists the texts which may stay. Any other text becomes its size.

Keys, numbers and booleans stay. So a field that is added to the API later gives no text away.
"""

import re
from collections.abc import Callable
from typing import Any

Json = Any
Shape = Callable[[Json, set[str]], Json]
"""It adds the texts that it lets through to the set."""

_ORIGIN = re.compile(r"((?:\w+::)?[a-z][a-z0-9+]*://)([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(?=/|$)")


class Message:
    """Free text. No encoder knows this class, so it cannot be written before `Phrases` has been over it."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


def _for_texts(change: Callable[[str, set[str]], Json]) -> Shape:
    def shape(value: Json, kept: set[str]) -> Json:
        if isinstance(value, str):
            return value and change(value, kept)
        if isinstance(value, list | tuple):
            return [shape(item, kept) for item in value]
        if isinstance(value, dict):
            return {key: size(item, kept) for key, item in value.items()}
        return value

    return shape


def _keep(text: str, kept: set[str]) -> str:
    kept.add(text)
    return text


def _size(text: str) -> str:
    return f"<{len(text)} characters>"


def _origin(text: str, kept: set[str]) -> str:
    # A password may hold a "/" or a "?", so only the last "@" tells where the host begins.
    scheme, slashes, rest = text.partition("://")
    found = _ORIGIN.match(scheme + slashes + rest.rpartition("@")[2])
    is_doubtful = "@" in rest and re.search("[/?#]", rest.rpartition("@")[0])
    if not found or is_doubtful:
        return _size(text)
    return _keep(found[0], kept) + ("" if found[0] == text else f" {_size(text)}")


name = _for_texts(_keep)
size = _for_texts(lambda text, _: _size(text))
message = _for_texts(lambda text, _: Message(text))
is_set = _for_texts(lambda _text, _kept: "<set>")
origin = _for_texts(_origin)


def matching(pattern: str) -> Shape:
    """The start of a text stays, as far as the pattern matches it."""
    compiled = re.compile(pattern)

    def change(text: str, kept: set[str]) -> str:
        start = _keep(found[0], kept) if (found := compiled.match(text)) else ""
        return start + (_size(text[len(start) :]) if start != text else "")

    return _for_texts(change)


def opaque(value: Json, kept: set[str]) -> Json:
    """For a value of the user's own design, in which a number or a key may be the secret."""
    if isinstance(value, list | tuple):
        return [opaque(item, kept) for item in value]
    if isinstance(value, dict):
        return f"<{len(value)} keys>"
    return "<a number>" if type(value) in (int, float) else size(value, kept)


def whole(value: Json, kept: set[str]) -> Json:
    """For what holds only names, or was sifted by its sender."""
    if isinstance(value, list | tuple):
        return [whole(item, kept) for item in value]
    if isinstance(value, dict):
        return {key: whole(item, kept) for key, item in value.items()}
    return name(value, kept)


def record(names: str = "", messages: str = "", /, others: Shape = size, **nested: Shape) -> Shape:
    """An object, or a list of them. `names` and `messages` are keys, with spaces between them."""
    shapes = dict.fromkeys(names.split(), name) | dict.fromkeys(messages.split(), message) | nested

    def shape(value: Json, kept: set[str]) -> Json:
        if isinstance(value, dict):
            return {key: shapes.get(key, others)(item, kept) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [shape(item, kept) for item in value]
        return size(value, kept)

    return shape


def counts_by_message(value: Json, kept: set[str]) -> Json:
    """For an object whose keys are free text."""
    if isinstance(value, dict):
        return [{"Reason": Message(key), "Count": size(count, kept)} for key, count in value.items()]
    return size(value, kept)
