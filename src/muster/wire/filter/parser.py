"""From a filter's text to its syntax."""

import re
from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from muster.wire.decode import InputError, printable
from muster.wire.filter.limits import MAX_CHARACTERS, MAX_COMPARISONS, MAX_NESTING, MAX_PATTERNS
from muster.wire.filter.syntax import (
    Comparison,
    Expression,
    Junction,
    Not,
    Operator,
    Path,
    Quantifier,
    invalid,
)

_GRAMMAR = r"""
?either: both ("or" both)*
?both: term ("and" term)*
?term: "(" either ")"
     | "not" term                                      -> negation
     | (ANY | ALL) operand "as" names "{" either "}"   -> quantifier
     | operand (EQUAL | UNEQUAL) operand               -> equality
     | operand NOT? "in" operand                       -> membership
     | operand NOT? "contains" operand                 -> containment
     | operand NOT? "matches" operand                  -> pattern
     | operand "is" NOT? "empty"                       -> emptiness
     | operand "is" NOT? "nil"                         -> nullness
names: (NAME | BLANK) ("," (NAME | BLANK))?
operand: NAME (STEP | "[" STRING "]")* | NUMBER | STRING

ANY: "any"
ALL: "all"
NOT: "not"
EQUAL: "=="
UNEQUAL: "!="
BLANK: "_"
NAME: /[a-zA-Z][a-zA-Z0-9_\/]*/
STEP: /\.[a-zA-Z0-9][a-zA-Z0-9_\/]*/
NUMBER: /-?[0-9]+(\.[0-9]+)?(?![a-zA-Z0-9_.])/
STRING: /"(?:[^"\\]|\\.)*"|`[^`]*`/s
%ignore /[ \t\r\n]+/
"""
_OPERATORS: dict[str, Operator] = {
    "equality": "==",
    "membership": "contains",
    "containment": "contains",
    "pattern": "matches",
    "emptiness": "is empty",
    "nullness": "is nil",
}
# The first of these that could come next says best what is missing.
_EXPECTATIONS = {
    "EQUAL": "an operator (==, !=, in, contains, matches or is empty)",
    "MATCHES": "in, contains or matches",
    "NUMBER": "a selector or a value",
    "EMPTY": '"empty" or "nil"',
    "AS": '"as"',
    "NAME": "a name",
    "STRING": "a quoted key",
    "RSQB": '"]"',
    "LBRACE": '"{"',
    "RPAR": '"and", "or" or ")"',
    "RBRACE": '"and", "or" or "}"',
}
_ESCAPE = re.compile(
    rb"\\(?:x([0-9a-fA-F]{2})|([0-3][0-7]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))", re.S
)
_ESCAPED = dict(zip(b'abfnrtv\\"', b'\a\b\f\n\r\t\v\\"', strict=True))


def parse(text: str) -> Expression:
    if len(text) > MAX_CHARACTERS:
        raise invalid(f"it is longer than {MAX_CHARACTERS:,} characters")
    try:
        text.encode()
    except UnicodeError:
        raise invalid("it is not valid UTF-8") from None
    parser = _parser().parse_interactive(text)
    try:
        tree = parser.resume_parse()  # type: ignore[no-untyped-call]
    except (UnexpectedCharacters, UnexpectedToken) as error:
        raise _unexpected(text, error, parser.accepts()) from None  # type: ignore[no-untyped-call]
    return _Builder().build(tree, 0)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="either", parser="lalr")


def _unexpected(text: str, error: UnexpectedCharacters | UnexpectedToken, accepted: set[str]) -> InputError:
    expected = next((words for name, words in _EXPECTATIONS.items() if name in accepted), '"and" or "or"')
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return invalid(f"it ends where {expected} must follow")
    start = error.pos_in_stream or 0
    place = f"at character {start + 1} ({printable(text[start:], 20)})"
    if text[start] in '"`' and isinstance(error, UnexpectedCharacters):
        return invalid(f"the quote {place} is not closed")
    needs_quotes = text[start] in "-:'" or text[start].isdigit()
    hint = '. Put such a value in double quotes, and write such a key as Meta["a-b"]' if needs_quotes else ""
    return invalid(f"expected {expected} {place}{hint}")


class _Builder:
    def __init__(self) -> None:
        self._comparisons = 0
        self._patterns = 0

    def build(self, tree: Tree[Token], depth: int) -> Expression:
        if depth > MAX_NESTING:
            raise invalid(f"it is nested more than {MAX_NESTING} levels deep")
        parts = [child for child in tree.children if isinstance(child, Tree)]
        words = {child.type for child in tree.children if isinstance(child, Token)}
        match tree.data:
            case "either" | "both":
                return Junction(tree.data == "both", tuple(self.build(each, depth + 1) for each in parts))
            case "negation":
                return Not(self.build(parts[0], depth + 1))
            case "quantifier":
                names = tuple(map(str, parts[1].children))
                if len(set(names)) < len(names):
                    raise invalid(f'the two names after "as" are both "{printable(names[0])}"')
                return Quantifier("ALL" in words, _path(parts[0]), names, self.build(parts[2], depth + 1))
        self._comparisons += 1
        self._patterns += tree.data == "pattern"
        if self._comparisons > MAX_COMPARISONS:
            raise invalid(f"it has more than {MAX_COMPARISONS} comparisons")
        if self._patterns > MAX_PATTERNS:
            raise invalid(f"it has more than {MAX_PATTERNS} patterns")
        selector, *value = reversed(parts) if tree.data == "membership" else parts
        is_negated = bool(words & {"NOT", "UNEQUAL"})
        return Comparison(_path(selector), _OPERATORS[tree.data], "".join(map(_value, value)), is_negated)


def _tokens(operand: Tree[Token]) -> list[Token]:
    return [child for child in operand.children if isinstance(child, Token)]


def _path(operand: Tree[Token]) -> Path:
    tokens = _tokens(operand)
    if tokens[0].type == "NAME":
        return tuple(_unquote(each) if each.type == "STRING" else each.removeprefix(".") for each in tokens)
    if not tokens[0].startswith('"/'):
        raise invalid(
            f"{printable(tokens[0])} is a value, and a selector must stand there: "
            'write Name == "web", or "web" in Tags'
        )
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in _unquote(tokens[0]).split("/")[1:])


def _value(operand: Tree[Token]) -> str:
    """A bare word is text, even if a field has that name."""
    first = _tokens(operand)[0]
    if first.type == "NAME":
        return ".".join(_path(operand))
    return _unquote(first) if first.type == "STRING" else str(first)


def _unquote(token: Token) -> str:
    if token.startswith("`"):
        return token[1:-1]
    try:
        return _ESCAPE.sub(_unescape, token[1:-1].encode()).decode()
    except (KeyError, ValueError, OverflowError):
        raise invalid(
            f"{printable(token)} has an escape that is not valid. Between back quotes, a backslash is plain"
        ) from None


def _unescape(escape: re.Match[bytes]) -> bytes:
    hexadecimal, octal, short, long, letter = escape.groups()
    if short or long:
        return chr(int(short or long, 16)).encode()
    return bytes([int(hexadecimal, 16) if hexadecimal else int(octal, 8) if octal else _ESCAPED[letter[0]]])
