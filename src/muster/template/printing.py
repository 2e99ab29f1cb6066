"""Turns values into text as Go's fmt package does, down to its `%!d(string=x)` complaints."""

import re

from muster.template.limits import Budget, TextBuilder
from muster.template.scalars import Directive, format_scalar
from muster.template.values import Record, Scratch, Value, plain, sorted_keys, type_name

_MAX_WIDTH = 1_000_000
"""Go's own bound on a width or a precision."""
_DIRECTIVE = re.compile(
    r"""%(?P<flags>[#0+\- ]*+)
    (?P<width_index>\[[^\]]{0,20}\])? (?P<width>\*|[0-9]+)?
    (?:\. (?P<precision_index>\[[^\]]{0,20}\])? (?P<precision>\*|[0-9]*))?
    (?P<index>\[[^\]]{0,20}\])? (?P<verb>.?)""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN = Directive()


def value_text(budget: Budget, value: Value) -> str:
    """`%v`."""
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    printer = _Printer(budget)
    printer.write(value, _PLAIN)
    return printer.text()


def action_text(budget: Budget, value: Value) -> str:
    """What `{{ value }}` writes."""
    if value is None:
        return "<no value>"
    text = value_text(budget, value)
    return text.removeprefix("&") if isinstance(value, Record) and value.text is None else text


def join_values(budget: Budget, separator: str, values: list[Value]) -> str:
    output = TextBuilder()
    budget.spend(len(values))
    for position, value in enumerate(values):
        output.add((separator if position else "") + value_text(budget, value))
    return output.text()


def print_values(budget: Budget, *values: Value) -> str:
    """`print`, which puts a space between two values when neither is a string."""
    output = TextBuilder()
    for position, value in enumerate(values):
        if position and not isinstance(value, str) and not isinstance(values[position - 1], str):
            output.add(" ")
        output.add(value_text(budget, value))
    return output.text()


def printf(budget: Budget, layout: str, *arguments: Value) -> str:
    return _Formatter(budget, arguments).format(layout)


class _Printer(TextBuilder):
    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self._budget = budget

    def write(self, value: Value, directive: Directive, depth: int = 0) -> None:
        self._budget.visit(depth, 6 + (directive.width + (directive.precision or 0)) // 32)
        if isinstance(value, Record) and value.text is not None and directive.verb != "T":
            value = (
                value.text if directive.verb in "vsqxX" and not directive.wants_go_syntax else plain(value)
            )
        if directive.verb == "T":
            self.add(directive.pad(type_name(value)))
        elif value is None:
            self._write_nil(directive, depth)
        elif isinstance(value, list | dict | Record | Scratch):
            self._write_composite(value, directive, depth)
        else:
            if isinstance(value, float | complex):
                self._budget.spend(12)
            elif isinstance(value, str) and (directive.verb not in "sv" or directive.wants_go_syntax):
                self._budget.spend(len(value) // 2)
            text = format_scalar(value, directive)
            if text is None:
                shown = format_scalar(value, directive._replace(verb="v"))
                text = f"%!{directive.verb}({type_name(value)}={shown})"
            self.add(text)

    def _write_nil(self, directive: Directive, depth: int) -> None:
        if depth:
            self.add("interface {}(nil)" if directive.wants_go_syntax else "<nil>")
        else:
            self.add(directive.pad("<nil>") if directive.verb == "v" else f"%!{directive.verb}(<nil>)")

    def _write_composite(self, value: Value, directive: Directive, depth: int) -> None:
        if isinstance(value, Scratch):
            value = Record("template.Scratch", {"values": value.values})
        go_syntax = directive.wants_go_syntax
        if isinstance(value, Record):
            opening, closing = f"{'&' * value.is_pointer}{value.type_name if go_syntax else ''}{{", "}"
        elif go_syntax:
            opening, closing = type_name(value) + "{", "}"
        else:
            opening, closing = "[" if isinstance(value, list) else "map[", "]"
        self.add(opening)
        members = value.fields if isinstance(value, Record) else value
        keys = sorted_keys(self._budget, value) if isinstance(value, dict) else members
        for position, key in enumerate(keys):
            if position:
                self.add(", " if go_syntax else " ")
            if isinstance(value, dict):
                self.write(key, directive, depth + 1)
                self.add(":")
            elif isinstance(value, Record) and (go_syntax or directive.names_fields):
                self.add(f"{key}:")
            self.write(key if isinstance(value, list) else members[key], directive, depth + 1)
        self.add(closing)


class _Formatter(_Printer):
    def __init__(self, budget: Budget, arguments: tuple[Value, ...]) -> None:
        super().__init__(budget)
        self._arguments = arguments
        self._next = 0
        self._is_reordered = False
        self._has_bad_index = False

    def format(self, layout: str) -> str:
        position = 0
        for match in _DIRECTIVE.finditer(layout):
            self._budget.spend(5 + len(match[0]) // 32)
            self.add(layout[position : match.start()])
            self._apply(match)
            position = match.end()
        self.add(layout[position:])
        unused = () if self._is_reordered else self._arguments[self._next :]
        for position, value in enumerate(unused):
            self.add((", " if position else "%!(EXTRA ") + ("" if value is None else f"{type_name(value)}="))
            self.write(value, _PLAIN)
        self.add(")" if unused else "")
        return self.text()

    def _apply(self, match: re.Match[str]) -> None:
        verb, flags = match["verb"], "".join(set(match["flags"]))
        width_text, precision_text = match["width"], match["precision"]
        # An index picks the argument of a "*" or of the verb, so digits may not follow it.
        self._has_bad_index = (
            bool(match["width_index"])
            and width_text != "*"
            and (width_text is not None or precision_text is not None)
        )
        width = self._read_size(match["width_index"], width_text, "%!(BADWIDTH)") or 0
        precision = self._read_size(match["precision_index"], precision_text, "%!(BADPREC)")
        if width < 0:
            width, flags = -width, flags + "-"
        if precision is not None and precision < 0:
            precision = None
            self.add("%!(BADPREC)")
        self._select(match["index"])
        if verb in ("", "%"):
            self.add(verb or "%!(NOVERB)")
        elif self._has_bad_index:
            self.add(f"%!{verb}(BADINDEX)")
        elif self._next >= len(self._arguments):
            self.add(f"%!{verb}(MISSING)")
        else:
            directive = Directive(verb, flags, width, precision)
            if verb == "v" and flags:
                others = flags.replace("#", "").replace("+", "")
                directive = Directive(verb, others, width, precision, "#" in flags, "+" in flags)
            self.write(self._arguments[self._next], directive)
            self._next += 1

    def _select(self, index: str | None) -> None:
        if index is not None:
            self._is_reordered = True
            if re.fullmatch("[0-9]+", index[1:-1]) and 1 <= int(index[1:-1]) <= len(self._arguments):
                self._next = int(index[1:-1]) - 1
            else:
                self._has_bad_index = True

    def _read_size(self, index: str | None, text: str | None, complaint: str) -> int | None:
        self._select(index)
        if text is None:
            return None
        size: Value = None
        if text != "*":
            size = int(text.lstrip("0")[:9] or 0)
        elif self._next < len(self._arguments):
            size = self._arguments[self._next]
            self._next += 1
        if type(size) is int and abs(size) <= _MAX_WIDTH:
            return size
        self.add(complaint)
        return None
