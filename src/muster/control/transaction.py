"""Several operations that happen together or not at all."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from muster.control.catalog_operations import CatalogOperation, Found, operate_on_catalog
from muster.control.key_draft import KeyDraft
from muster.control.key_operations import KeyOperation, operate_on_key
from muster.control.refusal import RefusedError
from muster.model.key_value import KeyValue
from muster.model.moment import Moment
from muster.state.changes import Changes
from muster.state.draft import Draft
from muster.state.state import State

MAX_RESULTS = 100_000
MAX_RESULT_BYTES = 32 << 20

Operation = KeyOperation | CatalogOperation | RefusedError
"""One that could not be read fails in its turn."""


class Outcome(Struct, frozen=True):
    changes: Changes
    results: list[KeyValue | Found]
    errors: dict[int, RefusedError]  # By the operation's position. With any, there is nothing else.


def only_reads(operations: Sequence[Operation]) -> bool:
    return all(
        isinstance(each, RefusedError) or each.verb.startswith(("get", "check")) for each in operations
    )


def run_transaction(state: State, moment: Moment, operations: Sequence[Operation]) -> Outcome:
    """Goes on after a failure, so as to report them all."""
    keys = KeyDraft(state, moment)
    catalog: Draft | None = None
    results: list[KeyValue | Found] = []
    errors: dict[int, RefusedError] = {}
    size = 0
    for position, operation in enumerate(operations):
        try:
            if isinstance(operation, RefusedError):
                raise operation
            if isinstance(operation, CatalogOperation):
                catalog = catalog or Draft(state)
                results += operate_on_catalog(catalog.state, moment, operation)
            elif operation.verb.startswith("get"):
                found = operate_on_key(keys, operation)
                results += found
                size += sum(len(each.key) + len(each.value) for each in found)
            else:
                results += [replace(each, value=b"") for each in operate_on_key(keys, operation)]
        except RefusedError as error:
            errors[position] = error
        if len(results) > MAX_RESULTS or size > MAX_RESULT_BYTES:
            errors[position] = RefusedError(
                f"a transaction reads at most {MAX_RESULTS:,} keys and {MAX_RESULT_BYTES:,} bytes"
            )
            break
    if errors:
        return Outcome(Changes(), [], errors)
    first, second = keys.changes(), catalog.changes() if catalog else Changes()
    return Outcome(Changes([*first.put, *second.put], [*first.delete, *second.delete]), results, {})
