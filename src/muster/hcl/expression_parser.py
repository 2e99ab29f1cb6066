"""HCL's expressions, by recursive descent."""

from muster.hcl.errors import BadValueError, Source
from muster.hcl.lexer import HEREDOC, NAME, NUMBER, PLAIN_STRING
from muster.hcl.numbers import parse_number
from muster.hcl.strings import composed
from muster.hcl.syntax import (
    Call,
    Conditional,
    Expression,
    For,
    Literal,
    Loop,
    Object,
    Operations,
    Parenthesized,
    Reference,
    Step,
    Traversal,
    Tuple,
    Unary,
)
from muster.hcl.template_parser import TemplateParser

KEYWORDS = {"true": True, "false": False, "null": None}
_LEVELS = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="), ("+", "-"), ("*", "/", "%"))
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}


class ExpressionParser(TemplateParser):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.references: list[Reference] = []
        # A line ends an expression in a body or an object, but not inside other brackets.
        self._lines_matter = True

    def expression(self) -> Expression:
        self.descend()
        result = self._operations(0)
        if self._continues_with("?"):
            self.advance()
            if_true = self.expression()
            if not self._continues_with(":"):
                raise self.unexpected('":" on the same line (parentheses let a conditional span lines)')
            self.advance()
            result = Conditional(result, if_true, self.expression())
        self.ascend()
        return result

    def enclosed_expression(self, lines_matter: bool = False) -> Expression:
        outer, self._lines_matter = self._lines_matter, lines_matter
        result = self.expression()
        self._lines_matter = outer
        return result

    def loop(self) -> Loop:
        self.advance()
        key_name, value_name = None, self.expect(NAME, 'a variable name after "for"')
        if self.accept(","):
            key_name, value_name = value_name, self.expect(NAME, "a second variable name")
        if not self.at_word("in"):
            raise self.unexpected('"in"')
        self.advance()
        return Loop(key_name, value_name, self.enclosed_expression())

    def _line_ended(self) -> bool:
        return self.starts_line and self._lines_matter

    def _continues_with(self, kind: str) -> bool:
        return self.kind == kind and not self._line_ended()

    def _operations(self, lowest_level: int) -> Expression:
        first = self._operand()
        rest = []
        while (level := _PRECEDENCE.get(self.kind, -1)) >= lowest_level and not self._line_ended():
            operator = self.expect(self.kind)
            self.descend()
            rest.append((operator, self._operations(level + 1)))
            self.ascend()
        return Operations(first, rest) if rest else first

    def _operand(self) -> Expression:
        offset = self.start
        if self._line_ended():
            line_end = len(self.source.text[:offset].rstrip())
            raise Literal(self.source, line_end, None).error("expected a value before the end of the line")
        if self.kind in ("-", "!"):
            operator = self.expect(self.kind)
            self.descend()
            operand = self._operand()
            self.ascend()
            return Unary(self.source, offset, operator, operand)
        subject = self._term()
        steps: list[Step] = []
        depth = self.depth
        while self.kind in (".", "[") and not self._line_ended():
            step = self._step()
            if step.key is None:
                self.descend()  # A splat is a loop around the steps after it.
            if isinstance(subject, Reference) and not steps and isinstance(step.key, Literal):
                subject.steps.append(step)
            else:
                steps.append(step)
        self.depth = depth
        return Traversal(subject, steps) if steps else subject

    def _step(self) -> Step:
        source, offset = self.source, self.start
        if self.accept("["):
            key = None if self.accept("*") else self.enclosed_expression()
            end = self.end
            self.expect("]")
            return Step(source, offset, end, "[" if key else "[*]", key)
        self.advance()
        end = self.end
        if self.accept("*"):
            return Step(source, offset, end, ".*", None)
        if self.kind == NUMBER and self.text.isdigit():
            return Step(source, offset, end, ".", self._number())
        name = Literal(source, self.start, self.expect(NAME, 'a name or one index after "."'))
        return Step(source, offset, end, ".", name)

    def _term(self) -> Expression:
        source, offset, kind, text = self.source, self.start, self.kind, self.text
        if kind == PLAIN_STRING:
            self.advance()
            return Literal(source, offset, composed(text[1:-1]))
        if kind == NUMBER:
            return self._number()
        if kind == '"' or kind == HEREDOC:
            return self.template()
        if self.accept(NAME):
            if self._continues_with("("):
                return self._call(offset, text)
            if text in KEYWORDS:
                return Literal(source, offset, KEYWORDS[text])
            self.references.append(Reference(source, offset, text, []))
            return self.references[-1]
        if self.accept("["):
            return self._for(offset, "]") if self.at_word("for") else self._tuple(offset)
        if self.accept("{"):
            return self._for(offset, "}") if self.at_word("for") else self._object(offset)
        self.expect("(", "a value")
        inner = self.enclosed_expression()
        self.expect(")")
        return Parenthesized(source, offset, inner)

    def _number(self) -> Literal:
        try:
            number = Literal(self.source, self.start, parse_number(self.text))
        except BadValueError as error:
            raise self.error(str(error)) from None
        self.advance()
        return number

    def _call(self, offset: int, name: str) -> Call:
        self.advance()
        arguments = []
        expands_last = False
        while self.kind != ")":
            arguments.append(self.enclosed_expression())
            expands_last = self.accept("...")
            if expands_last or not self.accept(","):
                break
        self.expect(")", '")"' if expands_last else '"," or ")"')
        return Call(self.source, offset, name, arguments, expands_last)

    def _tuple(self, offset: int) -> Tuple:
        items = []
        while self.kind != "]":
            items.append(self.enclosed_expression())
            if not self.accept(","):
                break
        self.expect("]", '"," or "]"')
        return Tuple(self.source, offset, items)

    def _object(self, offset: int) -> Object:
        items = []
        while not self.accept("}"):
            self.starts_line = False
            key = self.enclosed_expression(lines_matter=True)
            if isinstance(key, Reference):
                if key.steps:
                    raise key.error("put a key with dots in quotes, or in parentheses if it is a reference")
                key = Literal(self.source, key.offset, self.references.pop().name)
            elif isinstance(key, Literal) and key.value is None:
                key = Literal(self.source, key.offset, "null")
            if self.starts_line or not (self.accept("=") or self.accept(":")):
                raise self.unexpected('"=" after the key')
            items.append((key, self.enclosed_expression(lines_matter=True)))
            if not (self.starts_line or self.kind == "}" or self.accept(",")):
                raise self.unexpected('a new line, "," or "}"')
        return Object(self.source, offset, items)

    def _for(self, offset: int, closer: str) -> For:
        loop = self.loop()
        self.expect(":")
        result = For(self.source, offset, loop, self.enclosed_expression())
        if closer == "}":
            self.expect("=>")
            result.key, result.value = result.value, self.enclosed_expression()
            result.groups = self.accept("...")
        if self.at_word("if"):
            self.advance()
            result.condition = self.enclosed_expression()
        self.expect(closer)
        return result
