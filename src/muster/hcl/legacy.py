"""HCL 1 and its JSON, as agent config files are written.

Every spelling of a section gives the same tree: blocks without labels, whose attributes are constants.
`plugin "a" { }`, `plugin { a { } }`, `plugin = { a = { } }` and `{"plugin": [{"a": {}}]}` are all a block
`plugin` that holds a block `a`. A block may repeat; of a repeated attribute the last counts.
`muster.hcl.evaluator.constant` gives an attribute's value.
"""

import re

from muster.hcl.errors import BadValueError, HclError, quote
from muster.hcl.json_reader import parse_json
from muster.hcl.lexer import END, HEREDOC, NAME, NUMBER, PLAIN_STRING, Lexer, open_source
from muster.hcl.numbers import Number, parse_number
from muster.hcl.strings import unescape
from muster.hcl.syntax import Attribute, Block, Body, Expression, Literal, Object, Tuple

_TOKEN = re.compile(
    r"""(?:[ \t]++|(?P<newline>\n)|(?:\#|//)[^\n]*+|/\*.*?\*/)*
    (?:(?P<name>[^\W\d][\w.-]*)
    |(?P<plain>"(?:[^"\\\n$]++|\\[^\n]|\$\{[^{}\n]*+\}|\$(?!\{[^{}\n]*+\}))*")
    |(?P<number>-?(?:0[xX][0-9a-fA-F]{1,16}|[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?))
    |(?P<heredoc><<-?\w+\n)
    |(?P<symbol>/\*|<<|.)
    |(?P<end>))""",
    re.VERBOSE | re.DOTALL,
)


def parse_legacy(text: str, filename: str, *, refuses_repeats: bool = False) -> Body:
    """Text that starts with "{" is read as JSON."""
    source = open_source(text, filename)
    if source.text.lstrip().startswith("{"):
        root = parse_json(source.text, filename)
        assert isinstance(root, Object)
    else:
        parser = _Parser(source)
        root = parser.members(0)
        parser.expect_end_of_file()
    return _as_body(root, refuses_repeats)


def _as_body(members: Object, refuses_repeats: bool) -> Body:
    body = Body(members.source, members.offset)
    for key, value in members.items:
        assert isinstance(key, Literal)
        items = value.items if isinstance(value, Tuple) else [value]
        sections = [item for item in items if isinstance(item, Object)]
        if sections and len(sections) == len(items):
            bodies = (_as_body(one, refuses_repeats) for one in sections)
            body.blocks += [Block(key.source, key.offset, key.value, [], each) for each in bodies]
        elif refuses_repeats and key.value in body.attributes:
            raise HclError(key.source, key.offset, f"{quote(key.value)} is set twice; keep one")
        else:
            body.attributes[key.value] = Attribute(key.source, key.offset, key.value, value, [])
    return body


class _Parser(Lexer):
    token_pattern = _TOKEN

    def members(self, offset: int) -> Object:
        items = []
        while self.kind != END and self.kind != "}":
            items.append(self._member(labelled=False))
            self.accept(",")
        return Object(self.source, offset, items)

    def _member(self, labelled: bool) -> tuple[Expression, Expression]:
        offset = self.start
        name = self._string() if self.kind == PLAIN_STRING else self.expect(NAME, "a key")
        self.descend()
        if self.kind in (NAME, PLAIN_STRING) and not self.starts_line:
            value: Expression = Object(self.source, offset, [self._member(labelled=True)])
        elif self.kind == "{" or (not labelled and self.accept("=")):
            value = self._value()
        else:
            raise HclError(self.source, offset, f'{quote(name)} must be followed by "=" or "{{"')
        self.ascend()
        return Literal(self.source, offset, name), value

    def _value(self) -> Expression:
        offset = self.start
        if self.accept("{"):
            members = self.members(offset)
            if self.kind == END:
                raise self.braces.missing(offset, '"{"')
            self.braces.record(offset, self.start)
            self.advance()
            return members
        if self.accept("["):
            return self._list(offset)
        if self.kind == '"':
            raise self.unclosed_string(offset)
        if self.at_word("true") or self.at_word("false"):
            return Literal(self.source, offset, self.expect(NAME) == "true")
        read = {PLAIN_STRING: self._string, NUMBER: self._number, HEREDOC: self._heredoc}.get(self.kind)
        if read is None:
            raise self.unexpected("a value (text goes in double quotes)")
        return Literal(self.source, offset, read())

    def _list(self, offset: int) -> Tuple:
        self.descend()
        items = []
        while self.kind != "]":
            items.append(self._value())
            if not self.accept(","):
                break
        self.expect("]", '"," or "]"')
        self.ascend()
        return Tuple(self.source, offset, items)

    def _string(self) -> str:
        text = unescape(self.text[1:-1], self.source, self.start + 1)
        self.advance()
        return text

    def _number(self) -> Number:
        try:
            if re.fullmatch(r"-?0([xX].+|[0-7]{1,22})", self.text):
                number: Number = int(self.text, 16 if "x" in self.text.lower() else 8)
            else:
                number = parse_number(self.text)
        except BadValueError as error:
            raise self.error(str(error)) from None
        self.advance()
        return number

    def _heredoc(self) -> str:
        marker = self.text.lstrip("<-").rstrip()
        closer = re.compile(rf"^([ \t]*+){marker}[ \t]*$", re.MULTILINE).search(self.source.text, self.end)
        if closer is None:
            raise self.error(f"this heredoc has no closing line {quote(marker)}")
        lines = self.source.text[self.end : closer.start()].splitlines(keepends=True)
        if self.text.startswith("<<-") and all(line.startswith(closer[1]) for line in lines):
            lines = [line.removeprefix(closer[1]) for line in lines]
        self.resume_at(closer.end())
        return "".join(lines)
