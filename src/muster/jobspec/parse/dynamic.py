"""Expands `dynamic` blocks."""

from collections.abc import Iterator

from muster.hcl.errors import BadValueError, quote
from muster.hcl.evaluator import evaluate_as
from muster.hcl.scope import Scope
from muster.hcl.syntax import Block, Body, Reference
from muster.hcl.values import entries, to_strings
from muster.jobspec.parse.shape import check_labels, check_names

STEPS_PER_BLOCK = 40


def blocks_of(body: Body, scope: Scope) -> Iterator[tuple[Block, Scope]]:
    """Each block, written or generated, with the scope that its expressions see."""
    for written in body.blocks:
        _charge(written, scope)
        if written.name == "dynamic":
            yield from _expand(written, scope)
        else:
            yield written, scope


def _charge(block: Block, scope: Scope) -> None:
    try:
        scope.context.spend(STEPS_PER_BLOCK)
        scope.context.weigh([block.name, *block.labels, *block.body.attributes])
    except BadValueError as error:
        raise block.locate(error) from None


def _expand(dynamic: Block, scope: Scope) -> Iterator[tuple[Block, Scope]]:
    check_labels(dynamic, 1)
    check_names(dynamic.body, "a dynamic block", ("for_each", "iterator", "labels"), ("content",))
    name, arguments = dynamic.labels[0], dynamic.body.attributes
    if "for_each" not in arguments or len(dynamic.body.blocks) != 1:
        raise dynamic.error(f"dynamic {quote(name)} needs for_each and one content block")
    content = dynamic.body.blocks[0]
    check_labels(content, 0)
    iterator = name
    if "iterator" in arguments:
        reference = arguments["iterator"].expression
        if not isinstance(reference, Reference) or reference.steps:
            raise reference.error("the iterator must be a single name, without quotes")
        iterator = reference.name
    for key, value in evaluate_as(entries, arguments["for_each"].expression, scope, "for_each: "):
        inner = scope.extended({iterator: {"key": key, "value": value}})
        labels = []
        if "labels" in arguments:
            labels = evaluate_as(to_strings, arguments["labels"].expression, inner, "labels: ")
        block = Block(dynamic.source, dynamic.offset, name, labels, content.body)
        _charge(block, scope)
        yield block, inner
