"""Errors for a name or a label that a block does not take."""

from collections.abc import Collection

from muster.hcl.errors import HclError, quote
from muster.hcl.syntax import Attribute, Block, Body


def check_labels(block: Block, count: int) -> None:
    if len(block.labels) != count:
        problem = f'takes one label, as in {block.name} "name" {{' if count else "takes no label"
        raise block.error(f"the {block.name} block {problem}")


def check_names(body: Body, owner: str, arguments: Collection[str], blocks: Collection[str]) -> None:
    for attribute in body.attributes.values():
        if attribute.name not in arguments:
            raise unexpected(attribute, owner, arguments, blocks)
    for block in body.blocks:
        if block.name not in blocks:
            raise unexpected(block, owner, arguments, blocks)


def unexpected(
    item: Attribute | Block, owner: str, arguments: Collection[str], blocks: Collection[str]
) -> HclError:
    name = item.name
    if isinstance(item, Attribute) and name in blocks:
        return item.error(f'{quote(name)} is a block: write {name} {{ ... }}, without "="')
    if isinstance(item, Block) and name in arguments:
        return item.error(f"{quote(name)} is an argument, not a block: write {name} = ...")
    kind = "block" if isinstance(item, Block) else "argument"
    return item.error(f"{owner} has no {kind} {quote(name)}", name, [*arguments, *blocks])
