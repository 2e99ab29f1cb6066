"""Base64, CSV, JSON and URL encodings."""

import binascii
import json

from muster.hcl.errors import BadValueError, HclError, quote
from muster.hcl.functions.library import Function, anything
from muster.hcl.scope import Context
from muster.hcl.syntax import Expression, Literal, Object, Tuple
from muster.hcl.values import ListValue, Value, to_string

# Go escapes these so that JSON is safe inside HTML.
_HTML_ESCAPES = {ord(letter): f"\\u{ord(letter):04x}" for letter in "<>&\u2028\u2029"}


def encode_base64(content: bytes) -> str:
    return binascii.b2a_base64(content, newline=False).decode()


def decode_base64(text: str) -> bytes:
    try:
        return binascii.a2b_base64(text.replace("\r", "").replace("\n", ""), strict_mode=True)
    except ValueError:
        raise BadValueError("the text is not valid base64") from None


def decode_utf8(content: bytes, subject: str) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise BadValueError(f"{subject} is not UTF-8 text") from None


def encode_json(value: Value) -> str:
    if isinstance(value, list):
        return "[" + ",".join(map(encode_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{encode_json(key)}:{encode_json(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).translate(_HTML_ESCAPES)
    return "null" if value is None else to_string(value)


def _jsondecode(context: Context, text: str) -> Value:
    from muster.hcl.json_reader import parse_json

    context.spend(len(text) // 2)
    try:
        return _json_value(parse_json(text, "JSON"))
    except HclError as error:
        raise BadValueError(str(error)) from None


def _json_value(node: Expression) -> Value:
    if isinstance(node, Object):
        return {_json_value(key): _json_value(value) for key, value in node.items}
    if isinstance(node, Tuple):
        return list(map(_json_value, node.items))
    assert isinstance(node, Literal)
    return node.value


def _csvdecode(text: str) -> ListValue:
    import csv
    import io

    reader = csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=None), strict=True)
    records = ListValue()
    try:
        rows = filter(None, reader)
        header = next(rows, None)
        if header is None:
            raise BadValueError("there is no header line")
        if len(set(header)) < len(header):
            raise BadValueError(f"the header {quote(','.join(header))} repeats a name")
        for row in rows:
            if len(row) != len(header):
                raise BadValueError(f"line {reader.line_num} has {len(row)} fields, not {len(header)}")
            records.append(dict(zip(header, row, strict=True)))
    except csv.Error as error:
        raise BadValueError(f"line {reader.line_num}: {error}") from None
    return records


def _urlencode(text: str) -> str:
    from urllib.parse import quote_plus

    return quote_plus(text)


FUNCTIONS = {
    "base64decode": Function(lambda text: decode_utf8(decode_base64(text), "the result"), to_string),
    "base64encode": Function(lambda text: encode_base64(text.encode()), to_string),
    "csvdecode": Function(_csvdecode, to_string),
    "jsondecode": Function(_jsondecode, to_string, takes_context=True),
    "jsonencode": Function(encode_json, anything),
    "urlencode": Function(_urlencode, to_string),
}
