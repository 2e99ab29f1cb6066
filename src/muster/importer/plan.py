"""Decides what becomes of each item."""

from collections.abc import Callable, Iterable, Mapping
from typing import get_args

from muster.importer.access import RENAME_ADVICE
from muster.importer.item import Held, Item, Kind, Name, Outcome, Receipt, Step


def in_order(items: Iterable[Item]) -> list[Item]:
    """Of two with one name, Nomad's comes first."""
    kinds = get_args(Kind)
    return sorted(
        items,
        key=lambda each: (
            kinds.index(each.name.kind),
            each.origin != "Nomad",
            each.name.namespace,
            each.name.name,
        ),
    )


def decide(item: Item, held: Held | None, receipt: Receipt | None, *, overwrites: bool) -> Outcome:
    """Adds its reason to the item."""
    if item.is_skipped:
        return "skipped"
    is_job = item.name.kind == "job"
    if held and held.is_in_use and not is_job:
        item.notes.append("a session holds it as a lock in Muster")
        return "skipped"
    if held and held.is_in_use:
        item.problems.clear()
        if held.content != item.content:
            item.notes.append("it differs from Nomad's, and is left as it is")
        return "started"
    if held and item.problems and item.name.kind == "namespace":
        item.problems.clear()
        item.notes.append("Muster has it already, without the limits that it has in Nomad")
        return "skipped"
    if receipt and held and receipt.origin != item.origin:
        item.problems.append(_clash(item, receipt.origin))
    if item.problems:
        return "refused"
    if held and held.was_started:
        item.notes.append("it has run in Muster and is stopped, so it will be collected unless it is started")
    if held is None:
        # Muster collects a job that has run, so one that is gone says nothing of anybody's will.
        if receipt and is_job:
            item.notes.append("the earlier copy was purged or collected, with any changes made in Muster")
        if receipt is None or is_job or overwrites:
            return "create"
    elif held.content == item.content:
        return "same"
    elif overwrites or (held.is_unchanged_since(receipt.muster_index) if receipt else held.is_blank):
        return "update"
    change = "changed" if held else "deleted"
    if receipt and receipt.source_index == item.index:
        item.notes.append(f"it was {change} in Muster since the last import")
        return "kept"
    cause = (
        f"it was {change} in Muster, and changed in {item.origin}, since the last import"
        if receipt
        else "Muster has another by this name, which no import is known to have written"
    )
    item.problems.append(f"{cause}. -overwrite takes {item.origin}'s")
    return "conflict"


def check_needs(item: Item, steps: Mapping[Name, Step], exists: Callable[[Name], bool]) -> None:
    """`steps` are those before it. `exists` answers for what is not being copied."""
    if (namesake := steps.get(item.name)) and not item.is_skipped:
        item.problems.append(_clash(item, namesake.item.origin))
    for name in item.needs:
        step = steps.get(name)
        if step is None:
            is_met = name.kind != "policy" and exists(name)
        elif name.kind == "policy":  # A stranger of the same name would give the role other rights.
            is_copied = step.outcome in ("create", "update", "same") or (step.outcome == "kept" and step.held)
            is_met = bool(is_copied) and step.item.origin == item.origin
        else:
            is_met = step.outcome == "create" or step.held is not None
        if not is_met:
            item.problems.append(f"it needs the {name}, which is not copied")


def _clash(item: Item, other: str) -> str:
    return f"{other} has a {item.name.kind} of this name too, and Muster has one set: {RENAME_ADVICE}"
