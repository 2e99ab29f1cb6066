"""Reads a text file the same way, whichever editor saved it."""

import codecs

_MARKED_ENCODINGS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class EncodingError(ValueError):
    """The bytes are not text. The message starts with the file's name, line and column."""


def clean(text: str) -> str:
    """Drop a byte order mark and turn every line ending into a line feed."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def decode(content: bytes, filename: str) -> str:
    """Decode UTF-8, or UTF-16 that has a byte order mark. Any other encoding would be a guess."""
    encoding = next((name for mark, name in _MARKED_ENCODINGS if content.startswith(mark)), "utf-8")
    try:
        return clean(content.decode(encoding))
    except UnicodeDecodeError as error:
        lines = clean(error.object[: error.start].decode(encoding, "replace")).split("\n")
        raise EncodingError(
            f"{filename}:{len(lines)}:{len(lines[-1]) + 1}: byte 0x{error.object[error.start]:02x} "
            "is not valid text here; save the file as UTF-8"
        ) from None


def encodable(text: str) -> str:
    """A file's name or a variable may hold bytes that are not text, which no message could carry."""
    return text.encode(errors="replace").decode()
