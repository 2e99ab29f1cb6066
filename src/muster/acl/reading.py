"""What the readers of both kinds of rules share. A mistake is refused, since a lost rule may be a "deny"."""

from collections.abc import Collection

from muster.hcl.errors import HclError, quote
from muster.hcl.syntax import Attribute, Block, Body, Expression, Literal, Tuple


def unknown(item: Attribute | Block, known: Collection[str]) -> HclError:
    if item.name in known:
        form = "a block" if isinstance(item, Attribute) else "written with = and a value"
        return HclError(item.source, item.offset, f"{quote(item.name)} must be {form}")
    return HclError(item.source, item.offset, f"a policy has no {quote(item.name)} here", item.name, known)


def allow_only(body: Body, attributes: Collection[str] = (), blocks: Collection[str] = ()) -> None:
    for attribute in body.attributes.values():
        if attribute.name not in attributes:
            raise unknown(attribute, (*attributes, *blocks))
    for block in body.blocks:
        if block.name not in blocks:
            raise unknown(block, (*attributes, *blocks))


def labelled(block: Block) -> list[Block]:
    """Each has the label as its name."""
    if block.body.attributes or not block.body.blocks:
        raise HclError(block.source, block.offset, f'a {block.name} rule needs a name: {block.name} "..." {{')
    return block.body.blocks


def choice(attribute: Attribute, choices: Collection[str]) -> str:
    return _one_of(attribute.expression, attribute.name, choices)


def choices(attribute: Attribute, known: Collection[str]) -> list[str]:
    if not isinstance(items := attribute.expression, Tuple):
        raise HclError(items.source, items.offset, f"{attribute.name} must be a list")
    return [_one_of(each, attribute.name, known) for each in items.items]


def _one_of(expression: Expression, name: str, known: Collection[str]) -> str:
    value = expression.value if isinstance(expression, Literal) else None
    if not isinstance(value, str):
        raise HclError(expression.source, expression.offset, f"{name} takes text in quotes")
    if value not in known:
        hint = f"; it takes {', '.join(known)}" if len(known) < 8 else ""
        problem = f"{quote(value)} is not valid in {name}{hint}"
        raise HclError(expression.source, expression.offset, problem, value, known)
    return value
