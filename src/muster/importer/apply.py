"""Carries out a plan. A receipt that is lost is made again by the next run, which finds both sides equal."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from muster.importer.item import Held, ImportStoppedError, Name, Receipt, Step
from muster.importer.jobs import without_secrets
from muster.importer.ledger import Ledger
from muster.importer.peer import WriteRefusedError
from muster.importer.target import Target

_RECORDS_PER_SAVE = 100
_KEYS_PER_TRANSACTION = 100
_CHARACTERS_PER_TRANSACTION = 512 * 1024  # Half of the limit. One key alone may have more.


def apply_steps(steps: list[Step], target: Target, ledger: Ledger) -> None:
    failed: set[Name] = set()
    unsaved = 0

    def note(step: Step, held: Held | None) -> None:
        if held and held.content == step.item.content:
            ledger.note(step.item.name, Receipt(step.item.origin, step.item.index, held.index))

    def write(batch: list[Step]) -> None:
        first = batch[0]
        try:
            if missing := failed.intersection(first.item.needs):
                raise WriteRefusedError(f"it needs the {min(missing)}, which is not copied")
            target.write(batch)
        except WriteRefusedError as error:
            if len(batch) == 1:
                first.outcome = "failed"
                first.item.problems.append(without_secrets(str(error)))
                failed.add(first.item.name)
            else:
                for step in batch:
                    write([step])
        else:
            for step in batch:
                note(step, target.held(step.item))

    for step in steps:
        if step.outcome == "same":
            note(step, step.held)
    ledger.save()
    try:
        for batch in _batches(each for each in steps if each.outcome in ("create", "update")):
            write(batch)
            if (unsaved := unsaved + len(batch)) >= _RECORDS_PER_SAVE:
                ledger.save()
                unsaved = 0
    except BaseException:
        with suppress(ImportStoppedError):
            ledger.save()
        raise
    ledger.save()


def _batches(steps: Iterable[Step]) -> Iterator[list[Step]]:
    """Keys go together, and all else alone."""
    keys: list[Step] = []
    size = 0
    for step in steps:
        is_key = step.item.name.kind == "key"
        added = len(step.item.name.name) + len(step.item.content["Value"]) if is_key else 0
        if keys and (
            not is_key or len(keys) == _KEYS_PER_TRANSACTION or size + added > _CHARACTERS_PER_TRANSACTION
        ):
            yield keys
            keys, size = [], 0
        if is_key:
            keys.append(step)
            size += added
        else:
            yield [step]
    if keys:
        yield keys
