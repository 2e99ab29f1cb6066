"""Quoted strings and heredocs, with their `${ }` and `%{ }` sequences."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

from muster.hcl.errors import HclError, quote
from muster.hcl.lexer import HEREDOC, NAME, Lexer
from muster.hcl.strings import composed, unescape
from muster.hcl.syntax import Conditional, Expression, Literal, Loop, Parenthesized, Repeated, Template

_QUOTED_TEXT = re.compile(r'(?:[^"\\$%\n]++|\\[^\n]|\$\$\{|%%\{|[$%](?!\{))*')
_HEREDOC_TEXT = re.compile(r"(?:[^$%\n]++|\$\$\{|%%\{|[$%](?!\{))*\n?")
_DIRECTIVES = ("if", "else", "endif", "for", "endfor")
_TEXT = "text"
_INTERPOLATION = "${"


class _Piece:
    """Some text (at most one line of a heredoc), an interpolation or a directive."""

    __slots__ = ("content", "kind", "offset", "strips_after", "strips_before", "text")

    def __init__(self, kind: str, offset: int, text: str = "") -> None:
        self.kind, self.offset, self.text = kind, offset, text
        self.content: Expression | Loop | None = None
        self.strips_before = self.strips_after = False


class TemplateParser(Lexer, ABC):
    @abstractmethod
    def enclosed_expression(self) -> Expression: ...

    @abstractmethod
    def loop(self) -> Loop: ...

    def template(self) -> Expression:
        """The current token is an opening quote or a heredoc's first line."""
        offset, opener, depth = self.start, self.text, self.depth
        pieces = self._heredoc_pieces() if self.kind == HEREDOC else self._quoted_pieces()
        self.depth = depth
        _apply_strip_markers(pieces)
        if opener.startswith("<<-"):
            _remove_indentation(pieces)
        if all(piece.kind == _TEXT for piece in pieces):
            return Literal(self.source, offset, composed("".join(piece.text for piece in pieces)))
        if len(pieces) == 1 and pieces[0].kind == _INTERPOLATION:
            assert isinstance(pieces[0].content, Expression)
            return Parenthesized(self.source, offset, pieces[0].content)
        return self._assemble(iter(pieces), offset, None, ())[0]

    def _quoted_pieces(self) -> list[_Piece]:
        text, opening, position = self.source.text, self.start, self.end
        pieces, depth = [], self.depth
        while True:
            if literal := _match(_QUOTED_TEXT, text, position):
                decoded = unescape(literal, self.source, position)
                pieces.append(_Piece(_TEXT, position, _unescape_sequences(decoded)))
                position += len(literal)
            if text.startswith('"', position):
                self.resume_at(position + 1)
                return pieces
            if not text.startswith(("${", "%{"), position):
                raise self.unclosed_string(opening, "; for several lines use \\n or a heredoc")
            pieces.append(self._sequence(position, depth))
            position = self.end

    def _heredoc_pieces(self) -> list[_Piece]:
        text, opening, position = self.source.text, self.start, self.end
        marker = self.text.lstrip("<-").rstrip()
        pieces, depth = [], self.depth
        while position < len(text):
            literal = _match(_HEREDOC_TEXT, text, position)
            end = position + len(literal)
            if not literal:
                pieces.append(self._sequence(position, depth))
                end = self.end
            elif literal.strip() == marker and text[position - 1] == "\n" and _ends_line(text, end):
                self.resume_at(position + len(literal.removesuffix("\n")))
                return pieces
            else:
                self.count_token()
                pieces.append(_Piece(_TEXT, position, _unescape_sequences(literal)))
            position = end
        raise HclError(self.source, opening, f"this heredoc has no closing line {quote(marker)}")

    def _sequence(self, position: int, outer_depth: int) -> _Piece:
        """Leaves the closing brace as the current token, since text and not a token follows it."""
        piece = _Piece(_INTERPOLATION, position)
        piece.strips_before = self.source.text.startswith("~", position + 2)
        self.resume_at(position + 2 + piece.strips_before)
        opener = self.source.text[position : position + 2]
        if opener == "${":
            piece.content = self.enclosed_expression()
        elif self.kind != NAME or self.text not in _DIRECTIVES:
            problem = "%{ must be followed by if, else, endif, for or endfor; write %%{ for a literal %{"
            raise HclError(self.source, self.start, problem, self.text, _DIRECTIVES)
        elif self.text == "for":
            piece.kind, piece.content = "for", self.loop()
        else:
            piece.kind = self.expect(NAME)
            piece.content = self.enclosed_expression() if piece.kind == "if" else None
        if self.kind not in ("}", "~}"):
            raise self.unexpected(
                f'"}}" to close {opener} (write {opener[0]}{opener} for a literal {opener})'
            )
        piece.strips_after = self.kind == "~}"
        if piece.kind in ("if", "for"):
            self.descend()
        elif piece.kind in ("endif", "endfor"):
            self.depth = max(self.depth - 1, outer_depth)
        return piece

    def _assemble(
        self, pieces: Iterator[_Piece], offset: int, opener: str | None, closers: tuple[str, ...]
    ) -> tuple[Template, str]:
        """Reads up to one of `closers`, and also returns which."""
        parts: list[Expression] = []
        closer = ""
        for piece in pieces:
            if piece.kind in closers:
                closer = piece.kind
                break
            parts.append(self._part(piece, pieces))
        if closers and not closer:
            raise HclError(self.source, offset, f"this %{{ {opener} }} has no %{{ {closers[-1]} }}")
        return Template(self.source, offset, parts), closer

    def _part(self, piece: _Piece, following: Iterator[_Piece]) -> Expression:
        if piece.kind == _TEXT:
            return Literal(self.source, piece.offset, piece.text)
        if isinstance(piece.content, Loop):
            body, _ = self._assemble(following, piece.offset, "for", ("endfor",))
            return Repeated(self.source, piece.offset, piece.content, body)
        if piece.content is None:
            raise HclError(self.source, piece.offset, f"this %{{ {piece.kind} }} closes nothing")
        if piece.kind == _INTERPOLATION:
            return piece.content
        if_true, closer = self._assemble(following, piece.offset, "if", ("else", "endif"))
        if_false = Template(self.source, piece.offset, [])
        if closer == "else":
            if_false, _ = self._assemble(following, piece.offset, "if", ("endif",))
        return Conditional(piece.content, if_true, if_false)


def _match(pattern: re.Pattern[str], text: str, position: int) -> str:
    match = pattern.match(text, position)
    return match[0] if match else ""


def _ends_line(text: str, end: int) -> bool:
    return end == len(text) or text[end - 1] == "\n"


def _unescape_sequences(text: str) -> str:
    return text.replace("$${", "${").replace("%%{", "%{")


def _apply_strip_markers(pieces: list[_Piece]) -> None:
    for index, piece in enumerate(pieces):
        if piece.strips_before and index > 0:
            pieces[index - 1].text = pieces[index - 1].text.rstrip()
        if piece.strips_after and index + 1 < len(pieces):
            pieces[index + 1].text = pieces[index + 1].text.lstrip()


def _remove_indentation(pieces: list[_Piece]) -> None:
    """Blank lines are left alone, and so is a line that a `~` joined to the one before."""
    line_starts = [
        piece
        for index, piece in enumerate(pieces)
        if (index == 0 or pieces[index - 1].text.endswith("\n"))
        and not (piece.text.isspace() and piece.text.endswith("\n"))
    ]
    indentation = min((len(piece.text) - len(piece.text.lstrip()) for piece in line_starts), default=0)
    for piece in line_starts:
        piece.text = piece.text[indentation:]
