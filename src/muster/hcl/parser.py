"""HCL 2's native syntax: a file is a body of arguments and blocks."""

from muster.hcl.errors import HclError, quote
from muster.hcl.expression_parser import ExpressionParser
from muster.hcl.lexer import END, NAME, PLAIN_STRING, open_source
from muster.hcl.syntax import Attribute, Block, Body, Expression, Literal


def parse(text: str, filename: str) -> Body:
    parser = _Parser(open_source(text, filename))
    body = parser.body(0)
    parser.expect_end_of_file()
    return body


def parse_expression(text: str, filename: str) -> Expression:
    parser = ExpressionParser(open_source(text, filename))
    expression = parser.enclosed_expression()
    parser.expect(END, "the end of the value")
    return expression


class _Parser(ExpressionParser):
    def body(self, offset: int) -> Body:
        body = Body(self.source, offset)
        while self.kind != END and self.kind != "}":
            self._item(body)
            if not (self.starts_line or self.kind in (END, "}")):
                raise self.unexpected("a new line")
        return body

    def _item(self, body: Body) -> None:
        offset = self.start
        if self.kind == PLAIN_STRING:
            raise self.error('a name in a block takes no quotes; for such keys write name = { "key" = ... }')
        name = self.expect(NAME, "an argument or a block")
        if self.starts_line or self.kind == END:
            raise HclError(self.source, offset, f'{quote(name)} needs "= value" or "{{" on the same line')
        if not self.accept("="):
            body.blocks.append(self._block(offset, name))
            return
        if name in body.attributes:
            line, _ = self.source.line_and_column(body.attributes[name].offset)
            raise HclError(self.source, offset, f"{quote(name)} was already set on line {line}")
        self.references = []
        body.attributes[name] = Attribute(self.source, offset, name, self.expression(), self.references)

    def _block(self, offset: int, name: str) -> Block:
        labels = []
        while self.kind in (NAME, PLAIN_STRING, '"') and not self.starts_line:
            labels.append(self._label())
        if self.starts_line or self.kind != "{":
            raise self.unexpected(f'"{{" on the line of {quote(name)}, or "=" right after that name')
        self.descend()
        self.advance()
        body = self.body(offset)
        if self.kind == END:
            raise self.braces.missing(offset, f"{quote(name)} block")
        self.braces.record(offset, self.start)
        self.advance()
        self.ascend()
        return Block(self.source, offset, name, labels, body)

    def _label(self) -> str:
        if self.kind != '"':
            return self.expect(self.kind).strip('"')
        label = self.template()
        if not isinstance(label, Literal):
            raise label.error("a block's label cannot hold ${ } or %{ }")
        return str(label.value)
