"""Fills in the API's JSON from a block, as the schema's tables say."""

from typing import Any

from muster.hcl.errors import BadValueError, HclError, quote
from muster.hcl.evaluator import evaluate_as
from muster.hcl.scope import Scope
from muster.hcl.syntax import Attribute, Block, Node, Object
from muster.hcl.values import MapValue, Value, to_map, to_plain
from muster.jobspec.parse.dynamic import blocks_of
from muster.jobspec.parse.schema.fields import (
    Argument,
    ByLabel,
    Field,
    FreeForm,
    Json,
    Many,
    One,
    Pairs,
    Schema,
)
from muster.jobspec.parse.shape import check_labels, unexpected

# Each label of a free-form block adds two levels to the JSON.
MAX_LABELS = 4


def decode_block(block: Block, schema: Schema, scope: Scope) -> Json:
    result = dict(schema.unset)
    check_labels(block, 1 if schema.label_key else 0)
    if schema.label_key:
        result[schema.label_key] = block.labels[0]
    for attribute in block.body.attributes.values():
        key, field = schema.by_name.get(attribute.name, ("", None))
        if not isinstance(field, Argument | Pairs):
            raise _unexpected(attribute, block, schema)
        if (value := _argument(attribute, field, scope)) is not None:
            result[key] = value
    seen: dict[str, Node] = dict(block.body.attributes)
    for child, inner in blocks_of(block.body, scope):
        key, field = schema.by_name.get(child.name, ("", None))
        if not isinstance(field, One | Pairs | FreeForm):
            raise _unexpected(child, block, schema)
        if child.name in seen and not isinstance(field, Many | ByLabel):
            line, _ = child.source.line_and_column(seen[child.name].offset)
            raise child.error(f"only one {child.name} block is allowed here, and there is one on line {line}")
        seen[child.name] = child
        result[key] = _with_child(result[key], child, field, inner)
    _finish(block, schema, result)
    return result


def _finish(block: Block, schema: Schema, result: Json) -> None:
    for name, (_, field) in schema.by_name.items():
        if isinstance(field, Argument) and field.required and name not in block.body.attributes:
            raise block.error(f"this {block.name} block needs the argument {quote(name)}")
    try:
        if schema.finish is not None:
            schema.finish(result)
    except BadValueError as error:
        raise block.locate(error) from None


def _unexpected(item: Attribute | Block, parent: Block, schema: Schema) -> HclError:
    if item.name not in schema.by_name and (homes := _homes(item.name, schema)):
        problem = f"{quote(item.name)} does not go directly in the {parent.name} block, but in {homes}"
        return item.error(problem, item.name, schema.by_name)
    arguments = [name for name, (_, field) in schema.by_name.items() if isinstance(field, Argument)]
    return unexpected(item, f"the {parent.name} block", arguments, sorted(schema.by_name.keys() - arguments))


def _homes(name: str, schema: Schema) -> str:
    """The blocks one level down that take this name."""
    children = ((child, field) for child, (_, field) in schema.by_name.items() if isinstance(field, One))
    return " or ".join(f"{child} {{ ... }}" for child, field in children if name in field.schema.by_name)


def _argument(attribute: Attribute, field: Argument | Pairs, scope: Scope) -> Any:
    def convert(value: Value) -> Any:
        if value is None:
            return None
        if isinstance(field, Pairs):
            return {key: field.conversion(member) for key, member in to_map(value).items()}
        return field.conversion(value)

    return evaluate_as(convert, attribute.expression, scope, f"{attribute.name}: ")


def _with_child(earlier: Any, child: Block, field: Field, scope: Scope) -> Any:
    """The field's value, now that it has one more block."""
    if not isinstance(field, One):
        check_labels(child, 0)
        if isinstance(field, Pairs):
            return _pairs(child, field, scope)
        return {key: value for key, value in _free_form(child, scope).items() if value is not None}
    decoded = decode_block(child, field.schema, scope)
    if isinstance(field, ByLabel):
        earlier = earlier or {}
        earlier[child.labels[0]] = decoded
    elif isinstance(field, Many):
        earlier = earlier or []
        earlier.append(decoded)
    return earlier or decoded


def _pairs(block: Block, field: Pairs, scope: Scope) -> Json:
    if block.body.blocks:
        raise block.body.blocks[0].error(f"the {block.name} block holds only key = value lines")
    return {
        name: evaluate_as(field.conversion, attribute.expression, scope, f"{name}: ")
        for name, attribute in block.body.attributes.items()
    }


def _free_form(block: Block, scope: Scope) -> Json:
    """As in HCL 1, each block is a list of objects, and so is each label and each `name = { }`."""
    result: Json = {}
    for name, attribute in block.body.attributes.items():
        value = evaluate_as(_free_form_value, attribute.expression, scope, f"{name}: ")
        result[name] = [value] if isinstance(attribute.expression, Object) else value
    children: dict[str, list[Json]] = {}
    for child, inner in blocks_of(block.body, scope):
        if len(child.labels) > MAX_LABELS:
            raise child.error(f"a block may have at most {MAX_LABELS} labels")
        content = _free_form(child, inner)
        for label in reversed(child.labels):
            content = {label: [content]}
        children.setdefault(child.name, []).append(content)
    return result | children


def _free_form_value(value: Value) -> Any:
    # Nomad hands a driver a typed map of objects as a list of them, which is what repeated blocks are.
    if isinstance(value, MapValue) and any(isinstance(member, dict) for member in value.values()):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, dict):
        return {key: _free_form_value(member) for key, member in value.items()}
    return list(map(_free_form_value, value)) if isinstance(value, list) else to_plain(value)
