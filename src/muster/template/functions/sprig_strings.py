"""Sprig's functions on strings. Several differ in small ways from consul-template's of the same name."""

import re
from collections.abc import Callable

from muster.template.errors import EvaluationError
from muster.template.functions import strings
from muster.template.functions.builtin import slice_of
from muster.template.functions.function import Function, Table
from muster.template.limits import Budget, TextBuilder
from muster.template.printing import join_values, printf, value_text
from muster.template.values import TypedMap, Value, from_bytes, to_bytes

_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-zA-Z])(?=[0-9]++[a-z])")


def _present(budget: Budget, value: Value) -> list[Value]:
    """A list without its nils. Any other value counts as a list of one."""
    items = value if isinstance(value, list) else [value]
    budget.spend(len(items) // 8)
    return [item for item in items if item is not None]


def _to_strings(budget: Budget, value: Value) -> list[str]:
    texts = []
    for item in _present(budget, value):
        texts.append(value_text(budget, item))
        budget.spend(2 + len(texts[-1]) // 32)
    return texts


def _spaced(spell: Callable[[Budget, str], str]) -> Function:
    def spaced(budget: Budget, *values: Value) -> str:
        output = TextBuilder()
        for position, text in enumerate(_to_strings(budget, [*values])):
            output.add((" " if position else "") + spell(budget, text))
        return output.text()

    return Function("budget any...", spaced)


def _indent(budget: Budget, width: int, text: str) -> str:
    margin = strings.repeat(width, " ")
    return margin + strings.replace_all(budget, "\n", f"\n{margin}", text)


def _substring(start: int, end: int, text: str) -> Value:
    length = len(to_bytes(text))
    return slice_of(text, max(start, 0), end if 0 <= end <= length else length)


def _truncate(length: int, text: str) -> str:
    content = to_bytes(text)
    return from_bytes(content[:length] if length >= 0 else content[length:])


def _abbreviate(width: int, text: str) -> str:
    return text if width < 4 or len(to_bytes(text)) <= width else _truncate(width - 3, text) + "..."


def _numbered(budget: Budget, parts: list[str]) -> TypedMap:
    budget.spend(3 * len(parts))
    result = TypedMap(str)
    result.update((f"_{position}", part) for position, part in enumerate(parts))
    return result


def _letter_by_letter(convert: Callable[[str], str]) -> Function:
    def converted(budget: Budget, text: str) -> str:
        budget.spend(len(text))
        return convert(text)

    return Function("budget string", converted)


def _lower_words(separator: str) -> Function:
    return _letter_by_letter(lambda text: re.sub(r"[\s_-]", separator, _WORD_BOUNDARY.sub(" ", text)).lower())


def _camel_case(text: str) -> str:
    """A word drops the separator before it. The capitals that start it become one."""
    word = r"(?:(?<!^)[\s_-]|^|(?<=^[\s_-]))([A-Z]++|[^\W_])"
    return re.sub(word, lambda start: start[1].capitalize(), text)


def _clean_path(path: str) -> str:
    root = "/" if path.startswith("/") else ""
    kept: list[str] = []
    for part in path.split("/"):
        if part == ".." and kept and kept[-1] != "..":
            kept.pop()
        elif part not in ("", ".") and not (part == ".." and root):
            kept.append(part)
    return root + "/".join(kept) or "."


def _fail(message: str) -> str:
    raise EvaluationError(message[:500])


FUNCTIONS: Table = {
    "sprig_abbrev": Function("integer string", _abbreviate),
    "sprig_camelcase": _letter_by_letter(_camel_case),
    "sprig_cat": _spaced(lambda _, text: text),
    "sprig_contains": Function("string string", lambda part, text: part in text),
    "sprig_fail": Function("string", _fail),
    "sprig_hasPrefix": Function("string string", lambda prefix, text: text.startswith(prefix)),
    "sprig_hasSuffix": Function("string string", lambda suffix, text: text.endswith(suffix)),
    "sprig_indent": Function("budget integer string", _indent),
    "sprig_join": Function(
        "budget string any",
        lambda budget, between, items: join_values(budget, between, _present(budget, items)),
    ),
    "sprig_kebabcase": _lower_words("-"),
    "sprig_lower": strings.FUNCTIONS["toLower"],
    "sprig_nindent": Function(
        "budget integer string", lambda budget, width, text: "\n" + _indent(budget, width, text)
    ),
    "sprig_nospace": _letter_by_letter(lambda text: "".join(text.split())),
    "sprig_plural": Function("string string integer", lambda one, many, count: one if count == 1 else many),
    "sprig_quote": _spaced(lambda budget, text: printf(budget, "%q", text)),
    "sprig_repeat": Function("integer string", strings.repeat),
    "sprig_replace": strings.FUNCTIONS["replaceAll"],
    "sprig_snakecase": _lower_words("_"),
    "sprig_sortAlpha": Function("budget any", lambda budget, items: sorted(_to_strings(budget, items))),
    "sprig_split": Function(
        "budget string string",
        lambda budget, mark, text: _numbered(budget, strings.split(budget, mark, text)),
    ),
    "sprig_splitList": Function("budget string string", strings.split),
    "sprig_splitn": Function(
        "budget string integer string",
        lambda budget, mark, limit, text: _numbered(budget, strings.split(budget, mark, text, limit)),
    ),
    "sprig_squote": _spaced(lambda _, text: f"'{text}'"),
    "sprig_substr": Function("integer integer string", _substring),
    "sprig_title": _letter_by_letter(lambda text: re.sub(r"\b\w", lambda first: first[0].title(), text)),
    "sprig_toString": Function("budget any", value_text),
    "sprig_toStrings": Function("budget any", _to_strings),
    "sprig_trim": strings.FUNCTIONS["trimSpace"],
    "sprig_trimAll": strings.FUNCTIONS["trim"],
    "sprig_trimPrefix": strings.FUNCTIONS["trimPrefix"],
    "sprig_trimSuffix": strings.FUNCTIONS["trimSuffix"],
    "sprig_trunc": Function("integer string", _truncate),
    "sprig_upper": strings.FUNCTIONS["toUpper"],
    "sprig_base": Function("string", lambda path: path.rstrip("/").rpartition("/")[2] or path[:1] or "."),
    "sprig_clean": _letter_by_letter(_clean_path),
    "sprig_dir": _letter_by_letter(lambda path: _clean_path(path[: path.rfind("/") + 1])),
    "sprig_ext": Function(
        "string", lambda path: path[path.rfind(".") :] if path.rfind(".") > path.rfind("/") else ""
    ),
    "sprig_isAbs": Function("string", lambda path: path.startswith("/")),
}
