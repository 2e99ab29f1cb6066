"""Escapes in quoted strings."""

import re

from muster.hcl.errors import HclError, Source

_SHORT_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_ESCAPE = r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"


def composed(text: str) -> str:
    """HCL holds every string in Unicode's composed form, so that equal-looking strings are equal."""
    if text.isascii():
        return text
    import unicodedata

    if unicodedata.is_normalized("NFC", text):
        return text
    # In pieces, since the time to order a run of accents grows with the square of its length.
    return re.sub(r".?[^\x00-\x7f]{1,128}", lambda piece: unicodedata.normalize("NFC", piece[0]), text)


def unescape(text: str, source: Source, offset: int) -> str:
    """`text` starts at `offset` in the source."""

    def replace(match: re.Match[str]) -> str:
        escape = match[1]
        if escape in _SHORT_ESCAPES:
            return _SHORT_ESCAPES[escape]
        if len(escape) == 1:
            problem = f"{match[0]} is not an escape; write \\\\ for a backslash"
        elif (code := int(escape[1:], 16)) > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            problem = f"{match[0]} is not a Unicode character"
        else:
            return chr(code)
        raise HclError(source, offset + match.start(), problem)

    return re.sub(_ESCAPE, replace, text) if "\\" in text else text
