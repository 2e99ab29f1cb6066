"""yamldecode() and yamlencode(), on YAML's events: PyYAML's own loader has other types, and no limits."""

import re
from collections.abc import Iterator

import yaml

from muster.hcl.errors import BadValueError, quote
from muster.hcl.functions.library import Function, anything
from muster.hcl.limits import MAX_NESTING
from muster.hcl.numbers import normalize, parse_number
from muster.hcl.scope import Context
from muster.hcl.values import Value, to_map, to_string

_STEPS_PER_EVENT = 25
_STANDARD_TAG = "tag:yaml.org,2002:"
_WORDS: dict[str, bool | None] = {
    spelling(word): value
    for value, words in ((True, "true yes y on"), (False, "false no n off"), (None, "null ~"))
    for word in words.split()
    for spelling in (str.lower, str.title, str.upper)
}


class _Decoder:
    def __init__(self, context: Context, text: str) -> None:
        self._context = context
        self._events: Iterator[yaml.Event] = yaml.parse(text, Loader=yaml.SafeLoader)
        self._anchors: dict[str | None, Value] = {}

    def document(self) -> Value:
        values = [
            self._value(next(self._events), 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        if len(values) != 1:
            raise BadValueError(f"the text must hold one YAML document, not {len(values)}")
        return values[0]

    def _value(self, event: yaml.Event, depth: int) -> Value:
        self._context.spend(_STEPS_PER_EVENT)
        assert isinstance(event, yaml.NodeEvent)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise BadValueError(f"the anchor {quote(str(event.anchor))} is not defined before its use")
            return self._context.weigh(self._anchors[event.anchor], depth)
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif depth >= MAX_NESTING:
            raise BadValueError(f"the YAML is nested more than {MAX_NESTING} levels deep")
        else:
            value = []
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                value.append(self._value(inner, depth + 1))
            if isinstance(event, yaml.MappingStartEvent):
                value = _mapping(value)
        self._anchors[event.anchor] = value
        return value


def _mapping(keys_and_values: list[Value]) -> dict[str, Value]:
    mapping: dict[str, Value] = {}
    for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        mapping |= to_map(value) if key == "<<" else {to_string(key): value}
    return mapping


def _scalar(event: yaml.ScalarEvent) -> Value:
    text, tag = event.value, (event.tag or "").removeprefix(_STANDARD_TAG)
    if tag not in ("", "str", "binary", "bool", "null", "int", "float", "timestamp"):
        raise BadValueError(f"the YAML tag {quote(tag)} is not supported")
    if tag in ("str", "binary") or (event.style and not tag):
        return text.encode().decode()  # An escape may have made half of a surrogate pair.
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if re.fullmatch(r"0x[0-9a-fA-F]+|0o[0-7]+", text):
        return normalize(int(text, 0))
    if re.fullmatch(r"[-+]?(\.[0-9]+|[0-9]++(\.[0-9]*)?)([eE][-+]?[0-9]+)?", text):
        return parse_number(text)
    return text + "T00:00:00Z" if re.fullmatch(r"[0-9]{4}-[01][0-9]-[0-3][0-9]", text) else text


def _yamldecode(context: Context, text: str) -> Value:
    context.spend(len(text))
    try:
        return _Decoder(context, text).document()
    except BadValueError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # An escape past Unicode is not a YAMLError.
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark is not None:
            raise BadValueError(f"line {error.problem_mark.line + 1} of the YAML: {error.problem}") from None
        raise BadValueError("the YAML holds a character that is not allowed") from None


def _events(value: Value) -> Iterator[yaml.Event]:
    if isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for element in value:
            yield from _events(element)
        yield yaml.SequenceEndEvent()
    elif isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for key in sorted(value):
            yield from _events(key)
            yield from _events(value[key])
        yield yaml.MappingEndEvent()
    elif isinstance(value, str):
        yield yaml.ScalarEvent(None, None, (True, True), value, style="|" if "\n" in value else '"')
    else:
        yield yaml.ScalarEvent(None, None, (True, True), "null" if value is None else to_string(value))


def _yamlencode(value: Value) -> str:
    start = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    end = [yaml.DocumentEndEvent(explicit=not isinstance(value, str | list | dict)), yaml.StreamEndEvent()]
    # libyaml folds long lines where Nomad does. PyYAML's own emitter means the same in other lines.
    dumper = yaml.CSafeDumper if yaml.__with_libyaml__ else yaml.SafeDumper
    return str(yaml.emit([*start, *_events(value), *end], Dumper=dumper, allow_unicode=True))


FUNCTIONS = {
    "yamldecode": Function(_yamldecode, to_string, takes_context=True),
    "yamlencode": Function(_yamlencode, anything, slowness=10),
}
