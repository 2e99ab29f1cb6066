"""Parses Go's template language, and checks that each function and variable exists."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from muster.template import syntax
from muster.template.errors import TemplateError, error_at, excerpt
from muster.template.lexer import Token, tokenize
from muster.template.limits import MAX_NESTING, MAX_SOURCE_BYTES
from muster.template.literals import parse_character, parse_number, parse_string
from muster.template.syntax import ParsedTemplate
from muster.template.values import Value, to_bytes
from muster.text.suggest import did_you_mean

__all__ = ["ParsedTemplate", "parse_template"]

_CONSTANTS = {"true": True, "false": False, "nil": None}
_LITERALS = {"number": parse_number, "string": parse_string, "character": parse_character}
_KEYWORDS = ("if", "else", "end", "with", "range", "break", "continue", "define", "template", "block")


def parse_template(source: str, left: str = "{{", right: str = "}}") -> ParsedTemplate:
    """Raises TemplateError. An empty delimiter means the default one."""
    if len(source) > MAX_SOURCE_BYTES or len(to_bytes(source)) > MAX_SOURCE_BYTES:
        raise error_at(source, 0, f"the template is larger than the limit of {MAX_SOURCE_BYTES:,} bytes")
    return _Parser(source, tokenize(source, left or "{{", right or "}}")).parse()


@dataclass
class _Frame:
    """What is in scope in one definition. A `define` sees nothing of the text around it."""

    scopes: list[dict[str, int]] = field(default_factory=lambda: [{"$": 0}])
    slot_count: int = 1
    open_loops: int = 0


class _Parser:
    def __init__(self, source: str, tokens: list[Token]) -> None:
        self._source = source
        self._tokens = tokens
        self._position = 0
        self._depth = 0
        self._frame = _Frame()
        self._definitions: dict[str, syntax.Definition] = {}

    def parse(self) -> ParsedTemplate:
        body, ending = self._body()
        if ending.kind != "finish":
            raise self._error(ending, f'this "{ending.text}" has no "if", "with" or "range" before it')
        main = syntax.Definition(body, self._frame.slot_count)
        return ParsedTemplate(self._source, main, self._definitions)

    # Statements

    def _body(self) -> tuple[syntax.Body, Token]:
        """Reads up to and including the word `else` or `end`, or the end of the source."""
        statements: list[syntax.Statement] = []
        while (token := self._take()).kind != "finish":
            if token.kind == "text":
                statements.append(syntax.Text(token.offset, token.text))
            elif self._peek().kind != "name" or self._peek().text not in _KEYWORDS:
                statements.append(self._pipeline("close"))
            elif (token := self._take()).text in ("else", "end"):
                break
            elif statement := self._keyword_statement(token):
                statements.append(statement)
        return tuple(statements), token

    def _keyword_statement(self, keyword: Token) -> syntax.Statement | None:
        match keyword.text:
            case "if" | "with":
                return self._choice(keyword)
            case "range":
                return self._range(keyword)
            case "break" | "continue":
                if not self._frame.open_loops:
                    raise self._error(keyword, f'"{keyword.text}" is only allowed inside "range"')
                self._expect_close(keyword)
                return syntax.Jump(keyword.offset, keyword.text == "break")
            case "define":
                if self._depth:
                    raise self._error(keyword, '"define" is only allowed at the top level')
                name = self._template_name(keyword)
                self._expect_close(keyword)
                self._define(keyword, name)
                return None
        name = self._template_name(keyword)
        if keyword.text == "template" and self._accept("close"):
            return syntax.Include(keyword.offset, name, None)
        argument = self._pipeline("close")
        if keyword.text == "block":
            self._define(keyword, name)
        return syntax.Include(keyword.offset, name, argument)

    def _choice(self, keyword: Token) -> syntax.Choice:
        branches = []
        with self._nested(keyword), self._scope():
            while True:
                condition = self._pipeline("close")
                with self._scope():
                    body, ending = self._body()
                branches.append(syntax.Branch(condition, body))
                if ending.text != "else" or self._peek().text != keyword.text:
                    break
                self._take()
            otherwise = self._otherwise(keyword, ending)
        return syntax.Choice(keyword.offset, keyword.text == "with", tuple(branches), otherwise)

    def _range(self, keyword: Token) -> syntax.Range:
        with self._nested(keyword), self._scope():
            over = self._pipeline("close", allows_pair=True)
            self._frame.open_loops += 1
            with self._scope():
                body, ending = self._body()
            self._frame.open_loops -= 1
            return syntax.Range(keyword.offset, over, body, self._otherwise(keyword, ending))

    def _otherwise(self, keyword: Token, ending: Token) -> syntax.Body:
        body: syntax.Body = ()
        if ending.text == "else":
            self._expect_close(ending)
            body, ending = self._body()
        self._expect_end(keyword, ending)
        return body

    def _define(self, keyword: Token, name: str) -> None:
        outer, self._frame = self._frame, _Frame()
        with self._nested(keyword):
            body, ending = self._body()
        self._expect_end(keyword, ending)
        if name not in self._definitions or _is_blank(self._definitions[name].body):
            self._definitions[name] = syntax.Definition(body, self._frame.slot_count)
        elif not _is_blank(body):
            raise self._error(keyword, f"the template {excerpt(name)} is defined twice")
        self._frame = outer

    def _template_name(self, keyword: Token) -> str:
        token = self._take()
        if token.kind != "string":
            raise self._error(token, f'"{keyword.text}" needs a template\'s name in quotes')
        return str(self._literal(token))

    def _expect_end(self, keyword: Token, ending: Token) -> None:
        if ending.kind == "finish":
            raise self._error(keyword, f'this "{keyword.text}" has no "end"')
        if ending.text != "end":
            raise self._error(ending, f'expected the "end" of "{keyword.text}", not "else"')
        self._expect_close(ending)

    def _expect_close(self, keyword: Token) -> None:
        if (token := self._take()).kind != "close":
            raise self._error(token, f'unexpected {excerpt(token.text)} after "{keyword.text}"')

    # Expressions

    def _pipeline(self, closer: str, allows_pair: bool = False) -> syntax.Pipeline:
        offset = self._peek().offset
        targets, declares = self._targets(allows_pair)
        commands = [self._command()]
        while self._accept("|") and self._peek().kind != closer:
            start = self._peek()
            commands.append(self._command())
            if not isinstance(commands[-1], syntax.Call | syntax.Access):
                raise self._error(start, f'expected a function after "|", not {excerpt(start.text)}')
        if (token := self._take()).kind != closer:
            raise self._error(token, 'a ")" is missing' if closer == ")" else 'unexpected ")"')
        slots = tuple(self._declare(target) if declares else self._slot(target) for target in targets)
        return syntax.Pipeline(offset, tuple(commands), slots)

    def _targets(self, allows_pair: bool) -> tuple[list[Token], bool]:
        """The variables before `:=` or `=`, and whether they are new."""
        if self._peek().kind != "variable" or self._peek(1).kind not in (":=", "=", ","):
            return [], False
        targets = [self._take()]
        if allows_pair and self._peek(1).kind == "variable" and self._accept(","):
            targets.append(self._take())
        if (operator := self._take()).kind not in (":=", "="):
            raise self._error(
                operator, 'expected ":="; only "range" sets two variables, and nothing sets more'
            )
        return targets, operator.kind == ":="

    def _command(self) -> syntax.Expression:
        start = self._peek()
        head = self._operand()
        arguments = []
        while (token := self._peek()).kind not in ("close", ")", "|"):
            if not token.follows_space:
                raise self._error(token, f"unexpected {excerpt(token.text)}; put a space between arguments")
            arguments.append(self._operand())
        if isinstance(head, syntax.Call | syntax.Access):
            return replace(head, arguments=tuple(arguments))
        if arguments:
            raise self._error(start, f"{excerpt(start.text)} is not a function, so it takes no arguments")
        if isinstance(head, syntax.Constant) and head.value is None:
            raise self._error(start, "nil can only be a function's argument")
        return head

    def _operand(self) -> syntax.Expression:
        start = self._peek()
        term = syntax.Dot(start.offset) if start.kind == "field" else self._term()
        names = [self._take().text[1:]] if start.kind == "field" else []
        while self._peek().kind == "field" and not self._peek().follows_space:
            names.append(self._take().text[1:])
        if names and (isinstance(term, syntax.Constant) or start.kind == "."):
            raise self._error(start, f"{excerpt(start.text)} cannot be followed by a field")
        return syntax.Access(start.offset, term, tuple(names)) if names else term

    def _term(self) -> syntax.Expression:
        token = self._take()
        if token.kind in _LITERALS:
            return syntax.Constant(token.offset, self._literal(token))
        match token.kind:
            case ".":
                return syntax.Dot(token.offset)
            case "variable":
                return syntax.Variable(token.offset, self._slot(token))
            case "(":
                with self._nested(token):
                    return self._pipeline(")")
            case "name" if token.text in _CONSTANTS:
                return syntax.Constant(token.offset, _CONSTANTS[token.text])
            case "name" if token.text not in _KEYWORDS:
                return self._call(token)
        raise self._error(token, f"expected a value, not {excerpt(token.text)}")

    def _call(self, name: Token) -> syntax.Call:
        # The CLI imports this module for every job, and most jobs call no function.
        from muster.template.functions.registry import FUNCTIONS, explain_absence

        if name.text not in FUNCTIONS:
            raise self._error(name, explain_absence(name.text, _KEYWORDS))
        return syntax.Call(name.offset, name.text)

    def _literal(self, token: Token) -> Value:
        try:
            return _LITERALS[token.kind](token.text)
        except ValueError as error:
            raise self._error(token, str(error)) from None

    # Variables and nesting

    def _declare(self, variable: Token) -> int:
        slot = self._frame.scopes[-1][variable.text] = self._frame.slot_count
        self._frame.slot_count += 1
        return slot

    def _slot(self, variable: Token) -> int:
        for scope in reversed(self._frame.scopes):
            if variable.text in scope:
                return scope[variable.text]
        known = [name for scope in self._frame.scopes for name in scope if len(name) < 60][-200:]
        hint = did_you_mean(variable.text, known)
        raise self._error(variable, f"the variable {excerpt(variable.text)} is not defined here.{hint}")

    @contextmanager
    def _scope(self) -> Iterator[None]:
        scopes = self._frame.scopes
        scopes.append({})
        yield
        scopes.pop()

    @contextmanager
    def _nested(self, token: Token) -> Iterator[None]:
        if self._depth == MAX_NESTING:
            raise self._error(token, f"the template is nested deeper than the limit of {MAX_NESTING} levels")
        self._depth += 1
        yield
        self._depth -= 1

    # Tokens. Every action has its "close" and "finish" comes last, so looking ahead stays in the list.

    def _peek(self, ahead: int = 0) -> Token:
        return self._tokens[self._position + ahead]

    def _take(self) -> Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _accept(self, kind: str) -> bool:
        found = self._peek().kind == kind
        self._position += found
        return found

    def _error(self, token: Token, message: str) -> TemplateError:
        return error_at(self._source, token.offset, message)


def _is_blank(body: syntax.Body) -> bool:
    return all(isinstance(statement, syntax.Text) and statement.text.isspace() for statement in body)
