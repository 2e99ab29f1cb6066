"""Reads JSON into constant expressions, which know their line and column."""

import json
import re

from muster.hcl.errors import BadValueError, HclError
from muster.hcl.lexer import END, NAME, NUMBER, PLAIN_STRING, Lexer, open_source
from muster.hcl.numbers import parse_number
from muster.hcl.syntax import Expression, Literal, Object, Tuple

_KEYWORDS = {"true": True, "false": False, "null": None}
_TOKEN = re.compile(
    r"""(?:[ \t]++|(?P<newline>\n))*
    (?:(?P<name>[^\W\d]\w*)
    |(?P<plain>"(?:[^"\\\n]++|\\[^\n])*")
    |(?P<number>-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)
    |(?P<symbol>.)
    |(?P<end>))""",
    re.VERBOSE,
)


def parse_json(text: str, filename: str) -> Expression:
    """An `Object` (with `Literal` keys), a `Tuple` or a `Literal`."""
    reader = _Reader(open_source(text, filename))
    value = reader.value()
    reader.expect(END, "the end of the JSON")
    return value


class _Reader(Lexer):
    token_pattern = _TOKEN

    def value(self) -> Expression:
        offset = self.start
        if self.kind not in ("{", "["):
            return self._scalar()
        self.descend()
        result = self._object(offset) if self.expect(self.kind) == "{" else self._array(offset)
        self.ascend()
        return result

    def _object(self, offset: int) -> Object:
        items: list[tuple[Expression, Expression]] = []
        while self._has_item("}", first=not items):
            if self.kind not in (PLAIN_STRING, '"'):
                raise self.unexpected("a key in double quotes")
            key = self._scalar()
            self.expect(":")
            items.append((key, self.value()))
        return Object(self.source, offset, items)

    def _array(self, offset: int) -> Tuple:
        items: list[Expression] = []
        while self._has_item("]", first=not items):
            items.append(self.value())
        return Tuple(self.source, offset, items)

    def _has_item(self, closer: str, first: bool) -> bool:
        if self.accept(closer):
            return False
        if not first:
            comma = self.start
            self.expect(",", f'"," or "{closer}"')
            if self.kind == closer:
                raise HclError(self.source, comma, f'JSON allows no comma before "{closer}"')
        return True

    def _scalar(self) -> Literal:
        literal = Literal(self.source, self.start, None)
        if self.kind == PLAIN_STRING:
            literal.value = self._string()
        elif self.kind == NUMBER:
            try:
                literal.value = parse_number(self.text)
            except BadValueError as error:
                raise literal.locate(error) from None
        elif self.kind == NAME and self.text in _KEYWORDS:
            literal.value = _KEYWORDS[self.text]
        elif self.kind == '"':
            raise self.error("this string is not closed on its line")
        else:
            raise self.unexpected("a JSON value")
        self.advance()
        return literal

    def _string(self) -> str:
        if "\\" not in self.text:
            return self.text[1:-1]
        try:
            text: str = json.loads(self.text, strict=False)
            text.encode()
        except json.JSONDecodeError as error:
            problem = "this is not a JSON escape; write \\\\ for a backslash"
            raise HclError(self.source, self.start + error.pos, problem) from None
        except UnicodeEncodeError:
            raise self.error("this string holds half of a surrogate pair") from None
        return text
