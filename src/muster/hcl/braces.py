"""Finds a missing or surplus brace. The parser notices one only at the file's end; indentation says where."""

from muster.hcl.errors import HclError, Source

_LONGEST_LINE = 200


class Braces:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._pairs: list[tuple[int, int]] = []

    def record(self, opening: int, closing: int) -> None:
        self._pairs.append((opening, closing))

    def missing(self, unclosed: int, what: str) -> HclError:
        for opening, closing in self._pairs:
            if opening > unclosed and self._overhang(opening, closing) < 0:
                line, _ = self._source.line_and_column(closing)
                problem = (
                    f'a "}}" is missing, probably this block\'s: the one on line {line} is indented less'
                )
                return HclError(self._source, opening, problem)
        return HclError(self._source, unclosed, f'this {what} has no closing "}}"')

    def surplus(self, unopened: int) -> HclError:
        for opening, closing in self._pairs:
            if self._overhang(opening, closing) > 0:
                line, _ = self._source.line_and_column(opening)
                problem = f'there is one "}}" too many, probably this one: it ends the block from line {line}'
                return HclError(self._source, closing, problem)
        return HclError(self._source, unopened, 'this "}" closes nothing')

    def _overhang(self, opening: int, closing: int) -> int:
        """How much further the closing brace is indented than the opening line, or 0 if that is unclear."""
        first, last = self._line_before(opening), self._line_before(closing)
        if first is None or last is None or last.strip():
            return 0
        indentation = first[: len(first) - len(first.lstrip())]
        is_comparable = last.startswith(indentation) or indentation.startswith(last)  # Tabs may be mixed in.
        return len(last) - len(indentation) if is_comparable else 0

    def _line_before(self, offset: int) -> str | None:
        start = max(offset - _LONGEST_LINE, 0)
        _, newline, line = self._source.text[start:offset].rpartition("\n")
        return line if newline or start == 0 else None
