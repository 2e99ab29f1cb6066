"""Draws the difference between two versions of a job."""

from collections.abc import Iterator

from muster.cli.output import one_line, say
from muster.client.http import Json
from muster.text import terminal

_MARKERS = {"Added": "+ ", "Deleted": "- ", "Edited": "+/- "}
_COLORS = {"+": "green", "-": "red", "+/-": "yellow"}


def say_diff(diff: Json, verbose: bool) -> None:
    for line in draw_diff(diff, verbose):
        say(line, _COLORS.get(line.split()[0]))


def draw_diff(diff: Json, verbose: bool) -> list[str]:
    """Without `verbose`, a job, group or task that is added or deleted as a whole shows only its name."""
    lines = [f"{_marker(diff)}Job: {_quoted(diff['ID'])}"]
    if verbose or diff["Type"] == "Edited":
        lines += _members(diff, "", _marker_width(_children(diff, "Fields", "Objects")))
    width = _marker_width(
        _children(diff, "Fields", "Objects", "TaskGroups") if diff["Type"] == "Edited" else []
    )
    for group in _children(diff, "TaskGroups"):
        lines += _group(group, width, verbose)
    return [one_line(line) for line in lines]


def _group(group: Json, width: int, verbose: bool) -> Iterator[str]:
    updates = [f"{count} {kind}" for kind, count in sorted((group.get("Updates") or {}).items())]
    yield f"{_marker(group, width)}Task Group: {_quoted(group['Name'])}{_notes(updates)}"
    detailed = verbose or group["Type"] == "Edited"
    inner = _marker_width(_children(group, "Tasks", *(("Fields", "Objects") if detailed else ())))
    if group["Type"] == "None":
        inner = width  # Its tasks have no marker, and would start to the left of it.
    if detailed:
        yield from _members(group, "  ", inner)
    for task in _children(group, "Tasks"):
        yield f"  {_marker(task, inner)}Task: {_quoted(task['Name'])}{_notes(task.get('Annotations'))}"
        if task["Type"] == "Edited" or (verbose and task["Type"] != "None"):
            yield from _members(task, "    ", _marker_width(_children(task, "Fields", "Objects")))


def _members(parent: Json, indent: str, width: int) -> Iterator[str]:
    """Names start in one column whatever their marker, and so do values."""
    fields = _children(parent, "Fields")
    labels = [one_line(f"{field['Name']}:") for field in fields]
    columns = max(map(terminal.width, labels), default=0)
    for field, label in zip(fields, labels, strict=True):
        change = _change(field) + _notes(field.get("Annotations"))
        yield f"{indent}{_marker(field, width)}{terminal.padded(label, columns)} {change}"
    for block in _children(parent, "Objects"):
        yield f"{indent}{_marker(block, width)}{block['Name']} {{"
        yield from _members(block, indent + "  ", _marker_width(_children(block, "Fields", "Objects")))
        yield f"{indent}{' ' * width}}}"


def _change(field: Json) -> str:
    if field["Type"] == "Edited":
        return f"{_quoted(field['Old'])} => {_quoted(field['New'])}"
    return _quoted(field["Old"] if field["Type"] == "Deleted" else field["New"])


def _children(parent: Json, *kinds: str) -> list[Json]:
    return [child for kind in kinds for child in parent.get(kind) or ()]


def _marker(entry: Json, width: int = 0) -> str:
    return _MARKERS.get(entry["Type"], "").rjust(width)


def _marker_width(entries: list[Json]) -> int:
    return max((len(_marker(entry)) for entry in entries), default=0)


def _notes(notes: list[str] | None) -> str:
    return f" ({', '.join(notes)})" if notes else ""


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
