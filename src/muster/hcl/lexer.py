"""Reads one token at a time. The parser reads the inside of a template itself, and then moves the lexer."""

import re

from muster.hcl.braces import Braces
from muster.hcl.errors import HclError, LimitError, Source, quote
from muster.hcl.limits import MAX_NESTING, MAX_SOURCE_CHARACTERS, MAX_TOKENS
from muster.text.decoding import clean

NAME = "name"
NUMBER = "number"
PLAIN_STRING = "plain"  # A whole quoted string with no escape or template sequence in it.
HEREDOC = "heredoc"
END = "end"

# Only single characters repeat possessively: Python before 3.11.5 gets possessive groups wrong.
_TOKEN = re.compile(
    r"""(?:[ \t]++|(?P<newline>\n)|(?:\#|//)[^\n]*+|/\*.*?\*/)*
    (?:(?P<name>[^\W\d][\w\u0300-\u036f-]*)
    |(?P<plain>"[^"\\$%\n]*+")
    |(?P<number>[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)
    |(?P<heredoc><<-?[^\W\d][\w-]*\n)
    |(?P<symbol>[=!<>]=|=>|&&|\|\||\.\.\.|~\}|/\*|<<|.)
    |(?P<end>))""",
    re.VERBOSE | re.DOTALL,
)
_CURLY_QUOTE = 'a curly quotation mark; write a straight one (")'
_EXPLANATIONS = {
    "'": 'a single quote; strings take double quotes (")',
    "`": 'a backtick; strings take double quotes (")',
    "\u2018": _CURLY_QUOTE,
    "\u2019": _CURLY_QUOTE,
    "\u201c": _CURLY_QUOTE,
    "\u201d": _CURLY_QUOTE,
    "\u00a0": "a no-break space; write a plain space",
    **dict.fromkeys("\u2002\u2003\u2007\u2009\u202f\u3000", "an unusual space; write a plain one"),
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff", "an invisible character; delete it"),
    ";": "a semicolon; put each argument on its own line",
    "/*": "a comment that is never closed with */",
    "<<": "a heredoc that does not start like <<EOT, with nothing after it on the line, not even a space",
    '"': "a string",
}


def open_source(text: str, filename: str) -> Source:
    """Checks the text's size, and drops what editors add to it."""
    if len(text) > MAX_SOURCE_CHARACTERS:
        raise LimitError(
            Source("", filename), 0, f"the file has more than {MAX_SOURCE_CHARACTERS} characters"
        )
    source = Source(clean(text), filename)
    try:
        source.text.encode()
    except UnicodeEncodeError as error:
        raise HclError(source, error.start, "this is not valid text; save the file as UTF-8") from None
    return source


class Lexer:
    """The current token is `text`, from `start` to `end`. The `kind` of a symbol is the symbol itself."""

    token_pattern = _TOKEN

    def __init__(self, source: Source) -> None:
        self.source = source
        self.kind = self.text = ""
        self.start = self.end = 0
        self.starts_line = False
        self._tokens = 0
        self.depth = 0
        self.braces = Braces(source)
        self.advance()

    def advance(self) -> None:
        match = self.token_pattern.match(self.source.text, self.end)
        assert match is not None and match.lastgroup is not None  # The pattern matches anything.
        kind = match.lastgroup
        self.text = match[kind]
        self.kind = self.text if kind == "symbol" else kind
        self.start, self.end = match.span(kind)
        self.starts_line = match["newline"] is not None
        self.count_token()

    def resume_at(self, offset: int) -> None:
        self.end = offset
        self.advance()

    def count_token(self) -> None:
        self._tokens += 1
        if self._tokens > MAX_TOKENS:
            raise LimitError(self.source, self.start, f"the file has more than {MAX_TOKENS} tokens")

    def accept(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self.advance()
        return True

    def expect(self, kind: str, wanted: str = "") -> str:
        text = self.text
        if not self.accept(kind):
            raise self.unexpected(wanted or quote(kind))
        return text

    def at_word(self, word: str) -> bool:
        return self.kind == NAME and self.text == word

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise LimitError(self.source, self.start, f"this is nested more than {MAX_NESTING} levels deep")

    def ascend(self) -> None:
        self.depth -= 1

    def error(self, problem: str) -> HclError:
        return HclError(self.source, self.start, problem)

    def unclosed_string(self, opening: int, advice: str = "") -> HclError:
        line = self.source.text[opening:].partition("\n")[0]
        if (curly := max(map(line.rfind, "\u201c\u201d"))) > 0:
            return HclError(self.source, opening + curly, f"this string ends with {_CURLY_QUOTE}")
        return HclError(self.source, opening, f"this string is not closed on its line{advice}")

    def expect_end_of_file(self) -> None:
        """A file's body stops only there or at a closing brace."""
        if self.kind != END:
            raise self.braces.surplus(self.start)

    def unexpected(self, wanted: str) -> HclError:
        if self.kind == NAME and self.source.text[self.start - 1 : self.start].isdigit():
            return self.error(
                'a number takes no unit: write a size as 256, and a duration in quotes, as "30s"'
            )
        if self.kind == END:
            found = "the end of the file"
        elif self.kind == PLAIN_STRING:
            found = f"the string {quote(self.text[1:-1])}"
        else:
            found = _EXPLANATIONS.get(self.kind) or quote(self.text.rstrip("\n"))
        return self.error(f"expected {wanted}, but found {found}")
