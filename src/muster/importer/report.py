"""An import's result, as JSON and as text. It has names and reasons, and never a value."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, get_args

from muster.importer.item import Kind, Outcome, Step
from muster.importer.run import Result
from muster.text.counting import counted
from muster.text.terminal import printable_line

_PLURALS = {"policy": "policies"}
_PLANNED = {"create": "can move", "update": "to update", "started": "started in Muster"}
_APPLIED = _PLANNED | {"create": "copied", "update": "updated"}
_MOST_LISTED = 50  # Of each kind but jobs.


def result_to_json(result: Result) -> dict[str, Any]:
    return {
        "Applied": result.is_applied,
        "Addresses": result.addresses,
        "Remarks": _remarks(result),
        "Items": [
            {
                "Kind": step.item.name.kind,
                "Name": step.item.name.name,
                "Namespace": step.item.name.namespace,
                "From": step.item.origin,
                "Outcome": step.outcome,
                "Problems": step.item.problems,
                "Lacks": step.item.lacks,
                "Notes": step.item.notes,
            }
            for step in result.steps
        ],
    }


def result_to_text(result: Result) -> str:
    return "\n".join(map(printable_line, _lines(result)))


def _lines(result: Result) -> Iterator[str]:
    words = _APPLIED if result.is_applied else _PLANNED
    kinds = {kind: [each for each in result.steps if each.item.name.kind == kind] for kind in get_args(Kind)}
    for kind, steps in kinds.items():
        shown = steps if kind == "job" else [each for each in steps if _is_notable(each)]
        limit = len(shown) if kind == "job" else _MOST_LISTED
        for step in sorted(shown, key=lambda each: not each.is_in_the_way)[:limit]:
            item, word = step.item, words.get(step.outcome, step.outcome)
            origin = f" of {item.origin}" if kind in ("policy", "role") else ""
            yield f"{item.name}{origin}: {word}{', but would find no node' if item.lacks else ''}"
            yield from (f"  - {each}" for each in (*item.problems, *item.lacks))
            yield from (f"  note: {each}" for each in item.notes)
        if len(shown) > limit:
            yield f"and {len(shown) - limit:,} more, which -json lists"
        if shown:
            yield ""
    for kind, steps in kinds.items():
        counts = Counter(each.outcome for each in steps)
        parts = [f"{counts[each]:,} {words.get(each, each)}" for each in get_args(Outcome) if counts[each]]
        if parts:
            yield f"{counted(len(steps), kind, _PLURALS.get(kind, ''))}: {', '.join(parts)}"
    yield "" if result.steps else "There is nothing to copy."
    yield from _remarks(result)


def _is_notable(step: Step) -> bool:
    return step.outcome not in ("create", "same") or bool(step.item.notes)


def _remarks(result: Result) -> list[str]:
    remarks = [*result.remarks, 'Tokens are not copied. Make new ones with "muster acl token create".']
    has_jobs = any(
        each.item.name.kind == "job" and each.outcome in ("create", "update", "same") for each in result.steps
    )
    if "muster" not in result.addresses:
        remarks.append("Give -muster to compare with a cluster, and to see what its nodes lack.")
    elif not result.is_applied:
        remarks.append("Nothing was written. -apply copies what can move.")
    elif has_jobs:
        remarks.append(
            'Jobs are copied as stopped jobs. Stop one in Nomad, and then run "muster job start JOB".'
        )
    return remarks
